"""What the Python package costs: `fedsa.simulate` beside the command, and Python agents beside Flower.

Run as a script with invites, it is those agents.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import harness
from harness import PEERS, Figures, Row, against, alternate

import fedsa

DIM, LOCAL_STEPS = 16, 10


def simulation(spec: Path) -> Row:
    digests = set()

    def command() -> Figures:
        result = harness.fedsa("simulate", spec, "--threads", 1, rounds=400_000)
        digests.add(result["digest"])
        return {"seconds": result["wall"]}

    def package() -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            digests.add(fedsa.simulate(spec, set={"rounds": 400_000}, out=folder, threads=1, progress=False).digest)
            return {"seconds": time.perf_counter() - began}

    found = alternate({"command": command, "package": package})
    assert len(digests) == 1, "the command line and Python found different bits"
    own, theirs = found["package"]["seconds"], found["command"]["seconds"]
    return "S1 from Python, in seconds", own, "the command", theirs, against(theirs / own, 0.95), "0.95×"


def take_part(invite: str | Path) -> None:
    """One agent that runs the peers' own NumPy update."""
    index = int(Path(invite).stem.rpartition("-")[2])
    agent = runpy.run_path(str(PEERS / "flower_rounds.py"))["Agent"](index, DIM, LOCAL_STEPS)
    fedsa.agent(invite, update=agent.update)


def take_parts(invites: list[str]) -> None:
    agents = [multiprocessing.get_context("fork").Process(target=take_part, args=[invite]) for invite in invites]
    for agent in agents:
        agent.start()
    for agent in agents:
        agent.join()


def rounds_per_second(agents: int, rounds: int, forked: bool) -> Figures:
    """Python agents, one process each: forked from one interpreter, or each with its own."""
    spec = {"rounds": rounds, "problem": {"kind": "custom", "dim": DIM}, "agents": [{"name": "site", "count": agents}]}
    with (
        tempfile.TemporaryDirectory() as folder,
        fedsa.coordinator(spec, credentials=f"{folder}/keys", out=f"{folder}/out", wait=120, progress=False) as hub,
    ):
        invites = list(hub.invites.values())
        groups = [invites] if forked else [[invite] for invite in invites]
        children = [subprocess.Popen([sys.executable, __file__, *group], process_group=0) for group in groups]
        try:
            result = hub.result()
        finally:
            for child in children:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
    return {"rounds_per_s": result.rounds / result.seconds}


if __name__ == "__main__":
    take_part(sys.argv[1]) if len(sys.argv) == 2 else take_parts(sys.argv[1:])
