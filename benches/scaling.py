"""Each feature at a usual size and at ten times that, through each interface."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import SCRATCH, WATCH, Row, alternate, fedsa, measured, only, programs, table, write
from large_tables import write_mdp

PYTHON = "import sys, time, fedsa; t = time.perf_counter(); fedsa.simulate(sys.argv[1], progress=False); "
PYTHON += "print('{\"wall\": %f}' % (time.perf_counter() - t))"


def garnets(top: str, problem: str, states: int, count: int = 3) -> Path:
    agents = f'{{ name = "a", count = {count}, garnet = {{ states = {states}, actions = 3, branching = 3 }} }}'
    return write("wide.toml", f"{top}\nproblem = {{ discount = 0.8, {problem} }}\nagents = [{agents}]")


def own_tables(key: str, problem: str, times: int, make: Callable[[int], pl.DataFrame]) -> Path:
    """Three agents, one of which has a hundred times the rows of the others."""
    for site, rows in enumerate([100_000 * times, 1000 * times, 1000 * times]):
        make(rows).write_csv(SCRATCH / f"wide-{site}.csv", float_precision=5)
    agents = ", ".join(f'{{ name = "s{site}", {key} = "wide-{site}.csv" }}' for site in range(3))
    return write(
        "wide.toml", f"rounds = {300 * times}\nlocal_steps = 1000\nproblem = {{ {problem} }}\nagents = [{agents}]"
    )


def softmax(times: int) -> Path:
    random = np.random.default_rng(0)

    def make(rows: int) -> pl.DataFrame:
        x = random.normal(size=(rows, 12))
        return pl.DataFrame(x).with_columns(y=pl.Series((x[:, :7] + random.gumbel(size=(rows, 7))).argmax(1)))

    return own_tables("data", 'kind = "logistic", target = "y"', times, make)


def logs(times: int) -> Path:
    random = np.random.default_rng(0)

    def make(rows: int) -> pl.DataFrame:
        path, action = random.integers(500 * times, size=rows + 1), random.integers(4, size=rows)
        return pl.DataFrame(
            {"state": path[:-1], "action": action, "reward": random.random(rows), "next_state": path[1:]}
        )

    return own_tables("log", 'kind = "q-learning", discount = 0.9', times, make)


def features(kind: str, more: str = "") -> str:
    return f'kind = "{kind}", features = {{ random = 13 }}{more}'


def long(times: int) -> str:
    return f"rounds = {1000 * times}\nlocal_steps = 1000"


# What is multiplied by ten, and the spec for a multiple.
TRAINING: dict[str, Callable[[int], Path]] = {
    "TD(λ), d = 13: states and rounds": lambda times: garnets(
        long(times), features("td", ", lambda = 0.8"), 1000 * times
    ),
    "Tabular TD(λ): states and rounds": lambda times: garnets(long(times), 'kind = "td", lambda = 0.5', 1000 * times),
    "Linear Q-learning: states and rounds": lambda times: garnets(long(times), features("q-learning"), 1000 * times),
    "H = 1: rounds": lambda times: garnets(f"rounds = {2000 * times}\nlocal_steps = 1", features("td"), 100),
    "Agents, from 100": lambda times: garnets("rounds = 200", features("td"), 50, 100 * times),
    "Softmax, one large site: rows and rounds": softmax,
    "Logs, one large site: rows and rounds": logs,
    "`newton`: rounds": lambda times: garnets(f'{long(times)}\nmethod = "newton"', features("td"), 1000),
}


def pair(name: str, time_at: Callable[[int], dict[str, float]]) -> Row:
    usual, larger = time_at(1), time_at(10)
    cells = [f"{usual[who]:.2g} → {larger[who]:.2g}" if who in usual else "" for who in ("simulate", "run", "python")]
    return name, *cells


def walls(**contenders: Callable[[], dict[str, float]]) -> dict[str, float]:
    timed = {who: lambda run=run: only(run(), "wall") for who, run in contenders.items()}
    return {who: figures["wall"] for who, figures in alternate(timed, repeats=3).items()}


def training(make: Callable[[int], Path]) -> Callable[[int], dict[str, float]]:
    def time_at(times: int) -> dict[str, float]:
        spec = make(times)
        return walls(
            simulate=lambda: fedsa("simulate", spec),
            run=lambda: fedsa("run", spec),
            python=lambda: measured(sys.executable, "-c", PYTHON, spec),
        )

    return time_at


def analyze(times: int) -> dict[str, float]:
    spec = garnets("", 'kind = "td"', 5000 * times)
    return walls(simulate=lambda: fedsa("analyze", spec))


def predict(times: int) -> dict[str, float]:
    fedsa("simulate", softmax(times), rounds=10)
    run = next((SCRATCH / "runs").iterdir())
    return walls(simulate=lambda: measured(programs()["fedsa"], "predict", run, SCRATCH / "wide-0.csv", parse=False))


def resume(times: int) -> dict[str, float]:
    """Without its result, a job goes on from its last checkpoint and writes the report and every file again."""
    spec, out = garnets("rounds = 1000", 'kind = "q-learning"', 10_000 * times), SCRATCH / "resumed"
    shutil.rmtree(out, ignore_errors=True)
    fedsa("simulate", spec, "--out", out)

    def again(verb: str) -> dict[str, float]:
        (out / "result.json").unlink()
        return fedsa(verb, spec, "--out", out)

    return walls(simulate=lambda: again("simulate"), run=lambda: again("run"))


def rows() -> Iterator[Row]:
    for name, make in TRAINING.items():
        yield pair(name, training(make))
    yield pair("`analyze`: states, from 5,000", analyze)
    yield pair("`predict`: rows, from 100,000", predict)
    yield pair("Resuming and reporting: states, from 10,000", resume)


def section() -> str:
    return table(["Seconds, and what is multiplied by ten", "In one process", "Over gRPC", "From Python"], rows())


def states() -> str:
    def row(count: int) -> Row:
        result = fedsa("simulate", write_mdp("random", count), WATCH, rounds=20_000)
        root = "found" if result["relative_error"] is not None else "skipped, with a note"
        per_row, per_round = 2**20 * result["peak_mib"] / (12 * count), 1e6 * result["seconds"] / result["rounds"]
        return f"{count:,}", result["wall"], result["peak_mib"], per_row, per_round, root

    header = ["States", "Whole run, s", "Peak MiB", "Bytes per row", "µs per round", "Exact root"]
    return table(header, map(row, [10_000, 100_000, 1_000_000]))
