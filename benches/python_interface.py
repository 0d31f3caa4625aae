"""What the Python package costs. Run it with a release wheel and `flwr` installed; it prints a JSON line per workload.

S1: `fedsa.simulate` beside the `fedsa` binary, whole calls and training alone.
R1, R2: Python agents, one process each, that run the Flower peer's own NumPy update over TLS, beside Flower.
Contenders alternate, and each figure is a median.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import fedsa

FLOWER = Path(__file__).parent / "peers" / "flower_rounds.py"
DIM, LOCAL_STEPS = 16, 10
# Agents, then the rounds that fedsa and Flower are timed for.
NETWORKED = {"R1": (4, 20_000, 500), "R2": (32, 3_000, 60)}
S1 = """
rounds = 400_000
local_steps = 10
method = "local-sa"
step = { alpha = 0.01 }
problem = { kind = "td", discount = 0.9, features = { random = 16 } }
agents = [{ name = "site", count = 32, garnet = { states = 100, actions = 4, branching = 5, heterogeneity = 1 } }]
"""

Figures = dict[str, float]


def alternate(repeats: int, *contenders: Callable[[Path], Figures]) -> Figures:
    """Each figure's median. Every trial gets an empty folder."""
    trials: dict[str, list[float]] = {}
    for contender in contenders * repeats:
        with tempfile.TemporaryDirectory() as folder:
            for name, figure in contender(Path(folder)).items():
                trials.setdefault(name, []).append(figure)
    return {name: round(statistics.median(figures), 4) for name, figures in trials.items()}


def printed(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def simulation(binary: Path, repeats: int) -> Figures:
    # Looking it up here loads NumPy before any timing.
    digests, in_python = set(), fedsa.simulate

    def timed(name: str, simulate: Callable[[Path, Path], dict[str, Any]]) -> Callable[[Path], Figures]:
        def trial(folder: Path) -> Figures:
            (folder / "spec.toml").write_text(S1)
            wall, cpu = time.perf_counter(), cpu_seconds()
            result = simulate(folder / "spec.toml", folder / "out")
            digests.add(result["digest"])
            spent = {"seconds": time.perf_counter() - wall, "cpu_seconds": cpu_seconds() - cpu}
            return {f"{name}_{key}": value for key, value in (spent | {"training_seconds": result["seconds"]}).items()}

        return trial

    figures = alternate(
        repeats,
        timed("cli", lambda spec, out: printed(binary, "simulate", spec, "--out", out, "--threads", 1, "--json")),
        timed("python", lambda spec, out: vars(in_python(spec, out=out, threads=1, progress=False))),
    )
    if len(digests) != 1:
        sys.exit("the command line and Python found different bits")
    return figures | {"python_over_cli": round(figures["python_seconds"] / figures["cli_seconds"], 3)}


def networked(agents: int, rounds: int, flower_rounds: int, repeats: int) -> Figures:
    def ours(folder: Path) -> Figures:
        spec = {
            "rounds": rounds,
            "problem": {"kind": "custom", "dim": DIM},
            "agents": [{"name": "site", "count": agents}],
        }
        with fedsa.coordinator(spec, credentials=folder / "keys", out=folder / "out", wait=120, progress=False) as hub:
            commands = [[sys.executable, __file__, "--agent", str(invite)] for invite in hub.invites.values()]
            children = [subprocess.Popen(command) for command in commands]
            try:
                result = hub.result()
            finally:
                for child in children:
                    child.kill()
                    child.wait()
        return {"fedsa_rounds_per_s": result.rounds / result.seconds}

    def flower(_: Path) -> Figures:
        sizes = ("--agents", agents, "--dim", DIM, "--local-steps", LOCAL_STEPS, "--rounds", flower_rounds)
        return {
            "flower_rounds_per_s": printed(sys.executable, FLOWER, "--raw", "--timeout", 600, *sizes)["rounds_per_s"]
        }

    figures = alternate(repeats, ours, flower)
    return figures | {"fedsa_over_flower": round(figures["fedsa_rounds_per_s"] / figures["flower_rounds_per_s"], 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["S1", *NETWORKED], help="S1, R1 or R2; by default all")
    parser.add_argument("--binary", type=Path, default=Path("target/release/fedsa"), help="the command line, for S1")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--agent", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.agent:
        peer = runpy.run_path(str(FLOWER))["Agent"](int(args.agent.stem.rpartition("-")[2]), DIM, LOCAL_STEPS)
        fedsa.agent(args.agent, update=peer.update)
        return
    for name in args.workloads:
        figures = simulation(args.binary, args.repeats) if name == "S1" else networked(*NETWORKED[name], args.repeats)
        print(json.dumps({"workload": name} | figures), flush=True)


if __name__ == "__main__":
    main()
