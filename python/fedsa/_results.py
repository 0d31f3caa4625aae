"""What the verbs return."""

import html
import io
import json
import pathlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _live, _native, _tables
from ._errors import InputError
from ._tables import Vector

if TYPE_CHECKING:
    import pandas as pd

_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def _framed(page: str) -> str:
    """A whole page within a notebook, where its styles can neither leak nor be overridden."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width:100%;height:42rem;border:0"></iframe>'


def _label(text: str) -> Any:
    """A label as the value that it most likely was."""
    return int(text) if _INTEGER.fullmatch(text) else {"": None, "true": True, "false": False}.get(text, text)


def _labels(texts: list[str]) -> list[Any]:
    """Labels as ints or bools if all are, and otherwise as text."""
    values = {text: _label(text) for text in set(texts)}
    if len({type(value) for value in values.values() if value is not None}) > 1:
        return [text or None for text in texts]
    return [values[text] for text in texts]


class Result:
    """A run's result. Each field of `result.json` is an attribute, and a notebook shows it as the report."""

    status: Literal["finished", "converged", "diverged", "failed", "interrupted"]
    message: str | None
    exact: bool
    theta: Vector
    theta_star: Vector | None
    interval: Vector | None
    relative_error: float | None
    estimated_error: float | None
    residual: float | None
    settled: bool | None
    suggested_rounds: int | None
    agents: list[dict[str, Any]]
    unvisited: list[str]
    warnings: list[str]
    notes: list[str]
    rounds: int
    local_steps: int
    samples: int
    seconds: float
    bytes: int
    digest: str
    name: str
    job: str
    kind: str
    method: str
    seed: int
    settings: str
    command: str
    format: int
    version: str
    summary: str
    """The text that ends a run in a terminal."""
    report: str
    """`report.html`."""
    folder: pathlib.Path | None
    """The run's folder, if it was given `out`."""

    def __init__(self, outcome: _native.Outcome) -> None:
        document, self.summary, self.report = outcome.texts()
        fields, self._history = json.loads(document)
        del fields["names"]
        vars(self).update(fields, **dict(zip(("theta", "theta_star", "interval"), outcome.vectors(), strict=True)))
        self.interval = None if self.interval is None else self.interval.reshape(-1, 2)
        self.folder = outcome.folder
        self._outcome: _native.Outcome | None = outcome

    def _source(self) -> _native.Outcome:
        if self._outcome is None:
            if self.folder is None:
                raise InputError("a pickled result keeps its model only in its folder; give the run an `out`")
            self._outcome = _native.Outcome.load(self.folder)
        return self._outcome

    @cached_property
    def names(self) -> list[str]:
        """A name for each coordinate of `theta`."""
        return self._source().names()

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each recorded round, as in `history.csv`."""
        import pandas as pd

        frame = pd.DataFrame(self._history)
        return frame.astype({column: float for column in ("update_size", "relative_error") if column in frame})

    def predict(self, rows: Any) -> "pd.DataFrame":
        """Applies the answer to a file, a frame or an array, with the columns that `fedsa predict` prints.

        An array holds a regression's rows, states, or observations of a Box.
        """
        import pandas as pd

        is_pandas = isinstance(rows, pd.DataFrame | pd.Series)
        columns = {
            name: _labels(cells) if isinstance(cells, list) else cells
            for name, cells in self._source().predict(self._table(rows))
        }
        return pd.DataFrame(columns, index=rows.index if is_pandas else None)

    def act(self, observation: Any) -> Any:
        """The greedy action for one state or observation, or None for a state in which no agent acted."""
        if self.kind != "q-learning":
            raise InputError(f"a run of kind `{self.kind}` has no policy; use `predict`")
        actions = dict(self._source().predict(self._table([observation])))["action"]
        return _label(actions[0]) if isinstance(actions, list) else None

    def _table(self, rows: Any) -> _native.Table:
        name = "<rows to predict>"
        is_decision = self.kind in ("td", "q-learning")
        if is_decision and not self._source().observes_points and not _tables.is_path(rows):
            is_table = not isinstance(rows, list) and _tables.frame_columns(rows) is not None
            rows = rows if is_table else {"state": [str(_live.plain(state)) for state in _several(rows)]}
        elif not _tables.is_path(rows) and _tables.frame_columns(rows) is None:
            matrix = rows if hasattr(rows, "toarray") else np.atleast_2d(rows)
            flat = matrix.reshape(matrix.shape[0], -1) if is_decision else matrix
            rows = dict(_tables.numbered(flat, "x", name))
        return _tables.table("predict", rows, name)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "names": self.names, "_outcome": None}

    def __repr__(self) -> str:
        return self.summary.rstrip()

    def _repr_html_(self) -> str:
        return _framed(self.report)


def _several(states: Any) -> Any:
    return [states] if isinstance(states, int | np.integer) else states


class Analysis:
    """What can be said of a job without running it. Each field of `fedsa analyze --json` is an attribute."""

    names: list[str]
    theta_star: Vector | None
    mu: float | None
    lipschitz: float | None
    noise_bound: float | None
    mixing_time: int | None
    local_sa_limit: Vector | None
    agents: list[dict[str, Any]]
    missing: dict[str, str]
    """The reason for each field that is None."""

    def __init__(self, document: str, summary: str) -> None:
        fields = json.loads(document)
        for owner in (fields, *fields["agents"]):
            for key in ("theta_star", "local_sa_limit"):
                if owner.get(key) is not None:
                    owner[key] = np.array(owner[key], dtype=np.float64)
        vars(self).update(fields)
        self.summary = summary

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...

    def __repr__(self) -> str:
        return self.summary.rstrip()


def _frame(csv: str) -> "pd.DataFrame":
    import pandas as pd

    # Before 3.1, pandas rounds the last digit unless told otherwise; since then it warns if told.
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    options: dict[str, Any] = {} if is_exact else {"float_precision": "round_trip"}
    frame: pd.DataFrame = pd.read_csv(io.StringIO(csv), dtype={"digest": str}, **options)
    return frame


class Sweep:
    """A grid of simulations. A notebook shows it as its report."""

    FILES = ("sweep.csv", "cells.csv", "report.html")

    def __init__(self, document: str, summary: str, files: list[str]) -> None:
        history, cells, report = files
        self.fields: Mapping[str, Any] = json.loads(document)
        """`summary.json`."""
        self.settings: list[dict[str, Any]] = self.fields["settings"]
        """Each combination of the varied values, with its estimates over the seeds."""
        self.history = _frame(history)
        """A row for each cell and recorded round, as in `sweep.csv`."""
        self.cells = _frame(cells)
        """Each cell's last row, as in `cells.csv`."""
        self.summary, self.report = summary, report

    def __repr__(self) -> str:
        return self.summary.rstrip()

    def _repr_html_(self) -> str:
        return _framed(self.report)
