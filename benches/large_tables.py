"""Large tables: loading, regression from start to finish, and exact roots, beside pandas, scikit-learn and SciPy."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import (
    SCRATCH,
    WATCH,
    Figures,
    Row,
    against,
    alternate,
    fedsa,
    measured,
    only,
    peer,
    programs,
    table,
    write,
)

ROWS, COLUMNS, SITES = 1_000_000, 50, 4


def write_sites(rows: int, columns: int, sites: int) -> list[Path]:
    """Correlated columns in mixed units, with sites that differ in their means."""
    random = np.random.default_rng(0)
    weights, units = random.normal(size=columns) / math.sqrt(columns), 10 ** random.uniform(-1, 2, columns)
    files = [SCRATCH / f"site-{site}.csv" for site in range(sites)]
    for file in files:
        count = rows // sites
        x = random.normal(size=(count, columns)) + random.normal(size=(count, 1)) + random.normal(size=columns) / 2
        score = x @ weights
        targets = {"amount": score + random.normal(size=count), "label": 1 * (score > random.logistic(size=count))}
        pl.DataFrame({f"x{j}": x[:, j] * units[j] for j in range(columns)} | targets).write_csv(file, float_precision=6)
    return files


def regression_spec(target: str, files: list[Path]) -> Path:
    kind, other = ("least-squares", "label") if target == "amount" else ("logistic", "amount")
    agents = "".join(f'[[agents]]\nname = "{file.stem}"\ndata = "{file.name}"\n' for file in files)
    return write("regression.toml", f'[problem]\nkind = "{kind}"\ntarget = "{target}"\nignore = ["{other}"]\n{agents}')


def loading() -> Iterator[Row]:
    files = write_sites(ROWS, COLUMNS, 1)
    found = alternate(
        {
            "fedsa": lambda: only(
                fedsa("simulate", regression_spec("amount", files), WATCH, rounds=1), "wall", "peak_mib"
            ),
            "pandas": lambda: only(peer("pooled.py", "read", *files), "seconds"),
        }
    )
    own, theirs = found["fedsa"]["wall"], found["pandas"]["seconds"]
    yield "One CSV of 1,000,000 × 50, a whole one-round run", own, "`read_csv`", theirs, against(theirs / own, 1)
    peak, limit = found["fedsa"]["peak_mib"], 2 * ROWS * COLUMNS * 8 / 2**20
    yield "Its peak memory, in MiB", peak, "twice its numbers", limit, against(limit / peak, 1)


def regression(target: str, files: list[Path]) -> Row:
    def ours() -> Figures:
        result = fedsa("simulate", regression_spec(target, files))
        return {"seconds": result["wall"], "loss": sum(site["weight"] * site["loss"] for site in result["agents"])}

    found = alternate(
        {"fedsa": ours, "pooled": lambda: only(peer("pooled.py", "fit", target, *files), "seconds", "loss")}
    )
    own, theirs = found["fedsa"], found["pooled"]
    excess = own["loss"] / theirs["loss"] - 1
    kind = "Least squares" if target == "amount" else "Logistic"
    ratio = against(theirs["seconds"] / own["seconds"], 1 if excess <= 1e-3 else math.inf)
    return f"{kind} on four CSVs (loss {excess:+.4%})", own["seconds"], "pandas, scikit-learn", theirs["seconds"], ratio


def write_mdp(shape: str, states: int) -> Path:
    """Four actions, each with three random successors, or with the three nearest moves on a torus."""
    random = np.random.default_rng(0)
    state, action, branch = np.indices((states, 4, 3)).reshape(3, -1)
    if shape == "random":
        following = np.where(action + branch == 0, (state + 1) % states, random.integers(states, size=len(state)))
    else:
        side = math.isqrt(states)
        following = (state + np.array([1, side, -1, -side])[(action + branch) % 4]) % states
    probability, reward = random.dirichlet(np.ones(3), 4 * states).ravel(), np.repeat(random.random(4 * states), 3)
    columns = {"state": state, "action": action, "next_state": following, "probability": probability, "reward": reward}
    pl.DataFrame(columns).write_csv(SCRATCH / "mdp.csv")
    return write("mdp.toml", 'problem = { kind = "td", discount = 0.99 }\nagents = [{ name = "a", mdp = "mdp.csv" }]')


def exact_root(shape: str, solvers: list[str]) -> Row:
    spec = write_mdp(shape, 100_000)

    def theirs(solver: str) -> Figures:
        return only(peer("pooled.py", "solve", solver, SCRATCH / "mdp.csv"), "seconds", "sum")

    found = alternate(
        {"fedsa": lambda: only(measured(programs()["exact_root"], spec), "seconds", "sum")}
        | {solver: functools.partial(theirs, solver) for solver in solvers}
    )
    best = min(solvers, key=lambda solver: found[solver]["seconds"])
    assert math.isclose(found["fedsa"]["sum"], found[best]["sum"], rel_tol=1e-8)
    own, other = found["fedsa"]["seconds"], found[best]["seconds"]
    return f"Exact root, 100,000 states, {shape}", own, f"SciPy's best, `{best}`", other, against(other / own, 1)


def rows() -> Iterator[Row]:
    yield from loading()
    files = write_sites(ROWS, COLUMNS, SITES)
    yield regression("amount", files)
    yield regression("label", files)
    # A direct solver fills in without end on a random graph.
    yield exact_root("random", ["bicgstab", "gmres"])
    yield exact_root("grid", ["bicgstab", "spsolve"])


def section() -> str:
    return table(["Seconds", "fedsa", "Peer", "Theirs", "Ratio"], rows())
