"""Nanoseconds per agent step in one process, beside numba and JAX."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SCRATCH, Figures, Row, against, alternate, fedsa, nanoseconds_per_step, peer, table, write

SPEC = """
rounds = {rounds}
local_steps = {local_steps}
method = "local-sa"
step.alpha = {alpha}
problem = {{ {problem} }}
agents = [{{ name = "site", {agents} }}]
"""
TD = 'kind = "td", discount = 0.9, features = {{ random = {} }}'
GARNETS = "count = {}, garnet = {{ states = {}, actions = {}, branching = {}, heterogeneity = 1 }}"
LOGISTIC = 'kind = "logistic", target = "y", l2 = 0, order = "random-walk"'
# The peers run 8 seeds for these rounds. On one thread, one seed runs for 8 times as many.
WORKLOADS = {
    "S1": (10_000, 10, 0.01, TD.format(16), GARNETS.format(32, 100, 4, 5)),
    "S2": (500, 100, 0.02, TD.format(128), GARNETS.format(16, 1000, 4, 5)),
    "S3": (2_000, 100, 0.5, 'kind = "q-learning", discount = 0.9', GARNETS.format(16, 500, 6, 3)),
    "S4": (10_000, 10, 0.002, LOGISTIC, 'data = "rows.csv", split_by = "site"'),
}
SEEDS = 8


def write_rows() -> None:
    """63 columns, so that d = 64 with the intercept."""
    random = np.random.default_rng(0)
    x = random.normal(size=(32_000, 63))
    y = random.random(len(x)) < 1 / (1 + np.exp(-x @ random.normal(size=63) / 4))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, site=np.arange(len(x)) // 2000)
    frame.to_csv(SCRATCH / "rows.csv", index=False)


def spec_of(name: str) -> Path:
    fields = dict(zip(("rounds", "local_steps", "alpha", "problem", "agents"), WORKLOADS[name], strict=True))
    return write(f"{name}.toml", SPEC.format(**fields))


def row(name: str) -> Row:
    spec, rounds = spec_of(name), SEEDS * WORKLOADS[name][0]

    def alone(**settings: object) -> Figures:
        return {"ns": nanoseconds_per_step(fedsa("simulate", spec, "--threads", 1, rounds=rounds, **settings))}

    def sweep(threads: int) -> Figures:
        # Cells as short as the peers' would be over before the second thread is done setting up.
        session = fedsa("sweep", spec, "--seeds", SEEDS, "--threads", threads, rounds=rounds // 2)["session"]
        return {"ns": 1e9 * session["training_seconds"] / session["samples"]}

    def theirs(engine: str, threads: int) -> Figures:
        flags = ("--engine", engine, "--workload", name, "--threads", threads, "--repeats", 1)
        # JAX's time per step does not depend on the rounds, so a fifth of them will do.
        shorter = ("--rounds", WORKLOADS[name][0] // 5) if engine == "jax" else ()
        return {"ns": peer("sim_peers.py", *flags, *shorter)["ns_per_step"]}

    found = alternate(
        {
            "fedsa": alone,
            "numba": lambda: theirs("numba", 1),
            "default": lambda: alone(method="corrected", step=""),
            "jax": lambda: theirs("jax", 1),
            "sweep": lambda: sweep(1),
            "sweep 2": lambda: sweep(2),
            "numba 2": lambda: theirs("numba", 2),
        }
    )
    ns = {who: figures["ns"] for who, figures in found.items()}

    def beside(own: str, other: str, target: float) -> str:
        return f"{ns[other]:.3g} ({against(ns[other] / ns[own], target)})"

    cost = ns["default"] / ns["fedsa"]
    default = f"{ns['default']:.3g} ({cost:.2f}×)" if cost <= 1.5 else f"{ns['default']:.3g} (**{cost:.2f}×**)"
    one_thread = (ns["fedsa"], beside("fedsa", "numba", 2), beside("fedsa", "jax", 4), default)
    return name, *one_thread, ns["sweep"], ns["sweep 2"], beside("sweep 2", "numba 2", 2)


def rows() -> Iterator[Row]:
    write_rows()
    yield from map(row, WORKLOADS)


def section() -> str:
    header = ["", "`simulate`", "numba", "JAX", "`corrected`", "`sweep`", "`sweep`, 2 threads", "numba, 2 threads"]
    return table(header, rows())
