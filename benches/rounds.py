"""Networked rounds per second, and the time from launch to the first round, beside Flower and MPI."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import python_interface
from harness import PEERS, Row, against, alternate, fedsa, measured, only, peer, programs, table, write
from simulation import spec_of
from soak import federation, large_theta

# The peers' own problem: TD(0) on a dense chain of 64 states.
TD = """
rounds = {rounds}
local_steps = 10
method = "local-sa"
step.alpha = 0.05
problem = {{ kind = "td", discount = 0.9, features = {{ random = 16 }} }}

[[agents]]
name = "site"
count = {agents}
garnet = {{ states = 64, actions = 1, branching = 64, heterogeneity = 1 }}
"""
RATE = "rounds_per_s"


def sizes(agents: int, dim: int, local_steps: int, rounds: int) -> list[object]:
    return ["--agents", agents, "--dim", dim, "--local-steps", local_steps, "--rounds", rounds]


def mpi(*flags: object) -> dict[str, Any]:
    folder = Path(os.environ["FEDSA_MPI"]) / "bin"
    return measured("env", f"PATH={folder}:{os.environ['PATH']}", folder / "python", PEERS / "mpi_rounds.py", *flags)


def ours(agents: int, rounds: int) -> dict[str, Any]:
    result = fedsa("run", write("td.toml", TD.format(agents=agents, rounds=rounds)), "--processes", agents)
    return result | {RATE: rounds / result["seconds"]}


def apart(agents: int, rounds: int) -> dict[str, Any]:
    """`coordinator` and `agent`, each started by itself."""
    with federation(TD, agents=agents, rounds=rounds) as made:
        return made.run(agents)


def small(name: str, agents: int, rounds: int, targets: dict[str, float]) -> Iterator[Row]:
    flower, allreduce = sizes(agents, 16, 10, rounds // 60), sizes(agents, 16, 10, rounds // 3)
    variants = {
        "agents started apart": (None, lambda: only(apart(agents, rounds), RATE)),
        "Python agents, forked": (25, lambda: python_interface.rounds_per_second(agents, rounds // 2, forked=True)),
        "Python agents started apart": (25, lambda: python_interface.rounds_per_second(agents, rounds // 2, False)),
    }
    peers = {
        "Flower": lambda: only(peer("flower_rounds.py", "--raw", *flower), RATE),
        "MPI": lambda: only(mpi(*allreduce), RATE),
        "tonic echo": lambda: only(measured(programs()["echo"], agents, rounds), RATE),
    }
    contenders = {"fedsa": lambda: only(ours(agents, rounds), RATE)} | {who: peers[who] for who in targets}
    found = alternate(contenders | {who: contender for who, (_, contender) in variants.items()})

    def row(label: str, own: str, other: str, target: float | None) -> Row:
        ratio = against(found[own][RATE] / found[other][RATE], target or 1)
        return label, found[own][RATE], other, found[other][RATE], ratio, f"{target:g}×" if target else "none"

    yield from (row(name, "fedsa", who, target) for who, target in targets.items())
    yield from (row(f"{name}, {who}", who, "Flower", target) for who, (target, _) in variants.items())


def large() -> Iterator[Row]:
    found = alternate(
        {
            "fedsa": lambda: only(large_theta(), RATE, "coordinator_peak_mib"),
            "Flower": lambda: only(peer("flower_rounds.py", "--raw", "--warmup", 2, *sizes(4, 10**6, 0, 15)), RATE),
            "MPI as a star": lambda: only(mpi("--star", *sizes(4, 10**6, 0, 60)), RATE),
            "MPI Allreduce": lambda: only(mpi(*sizes(4, 10**6, 0, 60)), RATE),
        }
    )
    own, peak = found["fedsa"][RATE], found["fedsa"]["coordinator_peak_mib"]
    for who, target in {"Flower": 4, "MPI as a star": 1, "MPI Allreduce": 1}.items():
        goal = "none" if "Allreduce" in who else f"{target}×"
        yield "R3", own, who, found[who][RATE], against(own / found[who][RATE], target), goal
    yield "R3, the coordinator's peak in MiB", peak, "a limit", 100, against(100 / peak, 1), "1×"


def launch() -> Row:
    found = alternate(
        {
            "fedsa": lambda: only(ours(4, 1), "wall"),
            "MPI": lambda: only(mpi("--warmup", 1, *sizes(4, 16, 10, 1)), "startup_s"),
        }
    )
    own, theirs = 1e3 * found["fedsa"]["wall"], 1e3 * found["MPI"]["startup_s"]
    return "Launch, in ms", own, "MPI", theirs, against(theirs / own, 10), "10×"


def rows() -> Iterator[Row]:
    yield from small("R1", 4, 18_000, {"Flower": 50, "MPI": 1, "tonic echo": 0.75})
    yield from small("R2", 32, 2_400, {"Flower": 60, "MPI": 2})
    yield from large()
    yield launch()
    yield python_interface.simulation(spec_of("S1"))


def section() -> str:
    return table(["Workload", "fedsa", "Peer", "Theirs", "Ratio", "Target"], rows())
