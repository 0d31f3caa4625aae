"""The default method beside Algorithm 1 with the best step of a grid, and on its own weak spots."""

import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import pandas as pd
from harness import ROOT, SCRATCH, Row, fedsa, table, write

TARGET, SEEDS = 0.02, 3
BUDGETS = [10, 30, 100, 300, 1000, 3000, 10_000]
ALPHAS = [1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003]
REFERENCE = ["frozenlake-td", "boyan-chain", "garnet-td-lambda", "frozenlake-q", "overlapping-rooms", "client-drift"]
REFERENCE += ["diabetes-ridge", "breast-cancer-logistic", "digits-softmax", "taxi-q"]
FRESH = {
    "Alike Garnets, TD": ('kind = "td", discount = 0.9, features = { random = 12 }', 0.0),
    "Unlike Garnets, TD": ('kind = "td", discount = 0.9, features = { random = 12 }', 1.0),
    "Garnets, tabular TD, γ = 0.99": ('kind = "td", discount = 0.99', 0.5),
    "Garnets, Q-learning": ('kind = "q-learning", discount = 0.95', 0.5),
}
FRESH_SPEC = """
problem = {{ {} }}
[[agents]]
name = "a"
count = 8
garnet = {{ states = 60, actions = 3, branching = 3, heterogeneity = {}, seed = 7 }}
"""


def best_cell(spec: Path, rounds: int, *flags: object, **settings: object) -> pd.Series:
    """Of a sweep's settings, the one with the least root mean square error at its end."""
    out = SCRATCH / "grid"
    shutil.rmtree(out, ignore_errors=True)
    fedsa("sweep", spec, "--seeds", SEEDS, "--out", out, *flags, rounds=rounds, **settings)
    cells = pd.read_csv(out / "cells.csv")
    cells["square"] = (cells["relative_error"] ** 2).where(cells["status"] == "finished", float("inf"))
    means = cells.groupby(cells.index // SEEDS)[["square", "seconds"]].mean()
    return means.sort_values("square").iloc[0]


def cost(spec: Path, *flags: object, **settings: object) -> tuple[int, float] | None:
    """The first budget that reaches the target, and its milliseconds."""
    for rounds in BUDGETS:
        best = best_cell(spec, rounds, *flags, **settings)
        if best["square"] <= TARGET**2:
            return rounds, 1e3 * best["seconds"]
    return None


def contest(name: str, spec: Path) -> Row:
    grid = ["--vary", f"step.alpha={','.join(map(str, ALPHAS))}", "--vary", "step.decay=0,0.5,1"]
    tuned = cost(spec, *grid, method="local-sa", step="{alpha=1, clock='k'}")
    default = cost(spec, method="corrected", step="")
    loses = tuned is not None and (default is None or default[0] > tuned[0])
    cells = [cell for found in (default, tuned) for cell in found or (f"over {BUDGETS[-1]:,}", "")]
    return f"**{name}**" if loses else name, *cells


def contests() -> Iterator[Row]:
    for name in REFERENCE:
        yield contest(name, ROOT / "tests/reference" / name)
    for name, fields in FRESH.items():
        yield contest(name, write("fresh.toml", FRESH_SPEC.format(*fields)))


def section() -> str:
    return table(["Problem", "Default: rounds", "ms", "Tuned Algorithm 1: rounds", "ms"], contests())


def world(name: str, kind: str, discount: float, start: int) -> Path:
    moves = gymnasium.make(name).unwrapped.P  # type: ignore[attr-defined]
    rows = [(state, action, *to) for state in moves for action in moves[state] for to in moves[state][action]]
    columns = ["state", "action", "probability", "next_state", "reward", "terminal"]
    pd.DataFrame(rows, columns=columns).to_csv(SCRATCH / "world.csv", index=False)
    problem = f'problem = {{ kind = "{kind}", discount = {discount}, start = [{start}] }}'
    return write("world.toml", problem + '\nagents = [{ name = "a", count = 4, mdp = "world.csv" }]')


def weak_spots() -> str:
    cancer = ROOT / "tests/reference/breast-cancer-logistic"
    runs = {
        "CliffWalking, TD, γ = 1": functools.partial(world, "CliffWalking-v1", "td", 1, 36),
        "Slippery CliffWalking, Q-learning, γ = 1": functools.partial(
            world, "CliffWalkingSlippery-v1", "q-learning", 1, 36
        ),
        "FrozenLake 8×8, TD, γ = 0.99": functools.partial(world, "FrozenLake8x8-v1", "td", 0.99, 0),
        "FrozenLake 8×8, Q-learning, γ = 0.99": functools.partial(world, "FrozenLake8x8-v1", "q-learning", 0.99, 0),
    }

    def row(name: str, spec: Path, **settings: object) -> Row:
        result = fedsa("simulate", spec, **settings)
        return name, result["status"], f"{result['rounds']:,}", result["seconds"], result["relative_error"]

    rows = [row(name, make()) for name, make in runs.items()]
    rows.append(row("Breast cancer, l2 = 10⁻⁴", cancer, rounds="", problem__l2=1e-4))
    return table(["Problem", "Status", "Rounds", "Seconds", "Error"], rows)
