"""What the Python package costs: `fedsa.simulate` beside the command, and Python agents beside Flower.

Run as a script with an invite, it is one such agent.
"""

import os
import runpy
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


def rounds_per_second(agents: int, rounds: int) -> Figures:
    """Python agents, one process each, that run the peers' own NumPy update."""
    spec = {"rounds": rounds, "problem": {"kind": "custom", "dim": DIM}, "agents": [{"name": "site", "count": agents}]}
    with (
        tempfile.TemporaryDirectory() as folder,
        fedsa.coordinator(spec, credentials=f"{folder}/keys", out=f"{folder}/out", wait=120, progress=False) as hub,
    ):
        children = [subprocess.Popen([sys.executable, __file__, invite]) for invite in hub.invites.values()]
        try:
            result = hub.result()
        finally:
            for child in children:
                child.kill()
                child.wait()
    return {"rounds_per_s": result.rounds / result.seconds}


if __name__ == "__main__":
    index = int(Path(sys.argv[1]).stem.rpartition("-")[2])
    agent = runpy.run_path(str(PEERS / "flower_rounds.py"))["Agent"](index, DIM, LOCAL_STEPS)
    fedsa.agent(sys.argv[1], update=agent.update)
