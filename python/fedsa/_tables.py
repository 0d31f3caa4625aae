"""Frames and arrays as the named columns that the table reader takes. It is the reader that checks their contents."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

Vector: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | PathLike[str]
Columns: TypeAlias = list[tuple[str, Any]]

DEFAULT_TARGET = "y"
_LARGEST_EXACT = 2**53


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def is_environment(value: object) -> bool:
    return hasattr(value, "observation_space") and hasattr(value, "step")


def floats(value: Any, what: str) -> Vector:
    """An array of the numbers in any array, list, tensor or sparse matrix."""
    try:
        return np.asarray(value.toarray() if hasattr(value, "toarray") else value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} is not an array of numbers: {error}") from None


def table(key: str, value: Any, name: str, target: str = DEFAULT_TARGET) -> _native.Table:
    """The table for the spec's `key`, or for `predict`."""
    if is_path(value):
        return _native.Table.file(value)
    columns = frame_columns(value, index_is_data=key in ("data", "predict"))
    if key == "mdp" and isinstance(value, Mapping) and set(value) == {"P", "R"}:
        columns = _toolbox_columns(value["P"], value["R"], name)
    elif columns is None:
        columns = _array_columns(key, value, name, target)
    return _native.Table(name, [(header, _cells(cells, header, name)) for header, cells in columns])


def frame_columns(value: Any, index_is_data: bool = True) -> Columns | None:
    """The columns of a frame, a structured array, a dict of columns or a list of rows."""
    if hasattr(value, "collect_schema") and hasattr(value, "collect"):
        value = value.collect()
    if hasattr(value, "get_columns"):
        return [(column.name, column) for column in value.get_columns()]
    if hasattr(value, "iloc") and hasattr(value, "columns"):
        # A features or policy frame is often indexed by its states; a data frame's index is no predictor.
        if not index_is_data and any(level is not None and level not in value.columns for level in value.index.names):
            value = value.reset_index()
        return [(f"x{header}" if isinstance(header, int) else str(header), cells) for header, cells in value.items()]
    if isinstance(value, Mapping):
        return [(str(header), cells) for header, cells in value.items()]
    if isinstance(value, np.ndarray) and value.dtype.names:
        return [(header, value[header]) for header in value.dtype.names]
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
        headers = dict.fromkeys(header for row in value for header in row)
        return [(str(header), [row.get(header) for row in value]) for header in headers]
    return None


def _cells(column: Any, header: str, name: str) -> Vector | list[str | None]:
    """Numbers stay numbers. Anything else becomes the text that a CSV of it would hold."""
    if isinstance(column, list) and any(isinstance(cell, str | tuple) for cell in column):
        cells = np.fromiter(column, dtype=object)
    else:
        cells = np.asarray(column)
    if cells.ndim != 1:
        raise InputError(f"{name}: column {header!r} has shape {cells.shape}; give one value for each row")
    is_exact = cells.dtype.kind in "iu" and bool(np.all((cells >= -_LARGEST_EXACT) & (cells <= _LARGEST_EXACT)))
    if cells.dtype.kind == "f" or is_exact:
        numbers: Vector = np.require(cells, np.float64, ("C", "A"))
        return numbers
    import pandas as pd

    texts = [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in cells.tolist()]
    return [None if empty else text for text, empty in zip(texts, pd.isna(cells).tolist(), strict=True)]


def numbered(matrix: Any, prefix: str, name: str) -> Columns:
    """The columns of a matrix, named by `prefix` and their position."""
    cells = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    if cells.ndim != 2:
        raise InputError(f"{name}: the array has shape {cells.shape}; give a matrix with a row for each sample")
    return [(f"{prefix}{position}", column) for position, column in enumerate(cells.T)]


def _array_columns(key: str, value: Any, name: str, target: str) -> Columns:
    is_pair = isinstance(value, tuple) and len(value) == 2
    if key == "mdp" and is_environment(value):
        return _toy_text_columns(value, name)
    if key == "mdp" and is_pair:
        return _toolbox_columns(value[0], value[1], name)
    if key == "data" and is_pair:
        inputs = frame_columns(value[0]) or numbered(value[0], "x", name)
        outputs = np.asarray(value[1])
        return [*inputs, (target, outputs[:, 0] if outputs.shape[1:] == (1,) else outputs)]
    if key in ("policy", "start", "features"):
        return _state_columns(key, floats(value, name), name)
    pair = {"mdp": ", a pair (P, R) or a toy-text environment", "data": " or a pair (X, y)"}.get(key, "")
    raise InputError(f"{name}: a {type(value).__name__} is no table; give a path, a frame, a dict of columns{pair}")


def _state_columns(key: str, array: Vector, name: str) -> Columns:
    """An array whose first axis counts states from 0, and whose second may count actions."""
    keyed_axes = array.ndim - 1 if key == "features" else array.ndim
    if keyed_axes not in ((1,) if key == "start" else (1, 2)) or array.size == 0:
        shapes = {"start": "(S,)", "policy": "(S,) or (S, A)", "features": "(S, d) or (S, A, d)"}[key]
        raise InputError(f"{name}: the array has shape {array.shape}; give one of shape {shapes}")
    positions = np.indices(array.shape[:keyed_axes]).reshape(keyed_axes, -1)
    keys: Columns = list(zip(("state", "action"), positions, strict=False))
    if key == "features":
        return keys + numbered(array.reshape(-1, array.shape[-1]), "f", name)
    if key == "policy" and array.ndim == 1:
        return [*keys, ("action", array), ("probability", np.ones(len(array)))]
    return [*keys, ("probability", array.ravel())]


def _toolbox_columns(transitions: Any, rewards: Any, name: str) -> Columns:
    """pymdptoolbox's P[action][state, next], with R by state, by state and action, or shaped as P."""
    matrices = [matrix if hasattr(matrix, "tocsr") else floats(matrix, f"{name}: P") for matrix in transitions]
    shapes = {matrix.shape for matrix in matrices}
    shape = (len(matrices), *min(shapes, default=()))
    if len(shapes) != 1 or len(shape) != 3 or shape[1] != shape[2]:
        raise InputError(f"{name}: P has shape {shape}; give one of shape (A, S, S), a square matrix for each action")
    actions, states, _ = shape
    is_sparse = isinstance(rewards, list | tuple | np.ndarray) and len(rewards) and hasattr(rewards[0], "tocsr")
    rewards = rewards if is_sparse else floats(rewards, f"{name}: R")
    reward_shape = (len(rewards), *rewards[0].shape) if is_sparse else rewards.shape
    if reward_shape not in ((states,), (states, actions), shape):
        raise InputError(
            f"{name}: R has shape {reward_shape}; give one of shape ({states},), ({states}, {actions}) or {shape}"
        )
    parts = []
    for action, matrix in enumerate(matrices):
        state, following = matrix.nonzero()
        if reward_shape == shape:
            reward = _entries(rewards[action], state, following)
        else:
            reward = rewards[state, action] if rewards.ndim == 2 else rewards[state]
        parts.append((state, np.full(len(state), action), following, _entries(matrix, state, following), reward))
    headers = ("state", "action", "next_state", "probability", "reward")
    return list(zip(headers, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _entries(matrix: Any, rows: Any, columns: Any) -> Any:
    return np.asarray((matrix.tocsr() if hasattr(matrix, "tocsr") else matrix)[rows, columns]).ravel()


# These leave observations, actions and rewards as `P` has them. A time limit only truncates.
_FAITHFUL_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def _toy_text_columns(env: Any, name: str) -> Columns:
    step_it = "give it as `env` in place of `mdp`, to be stepped"
    core = getattr(env, "unwrapped", env)
    if not hasattr(core, "P"):
        raise InputError(f"{name}: the environment has no table `P` of its transitions; {step_it}")
    while env is not core:
        if type(env).__name__ not in _FAITHFUL_WRAPPERS:
            raise InputError(f"{name}: the wrapper {type(env).__name__} may change what `P` says; {step_it}")
        env = env.env
    if getattr(core, "fickle_passenger", False):
        raise InputError(f"{name}: `P` leaves the fickle passenger out; {step_it}")
    rows = [
        (state, action, following, probability, reward, terminal)
        for state, choices in _items(core.P)
        for action, outcomes in _items(choices)
        for probability, following, reward, terminal in outcomes
    ]
    headers = ("state", "action", "next_state", "probability", "reward", "terminal")
    return list(zip(headers, floats(rows, f"{name}: P").reshape(-1, len(headers)).T, strict=True))


def _items(entries: Any) -> Any:
    return entries.items() if isinstance(entries, Mapping) else enumerate(entries)


def own_start(mdp: Any) -> Any:
    """A toy-text environment's start distribution, or None."""
    return getattr(getattr(mdp, "unwrapped", mdp), "initial_state_distrib", None) if is_environment(mdp) else None
