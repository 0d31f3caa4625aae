"""A spec that may hold objects, taken apart into a plain document, tables and code."""

import datetime
import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _live, _native, _tables
from ._code import CALLABLE_KEYS, HOOK_KEYS, Adapter, Function
from ._errors import InputError
from ._results import Result
from ._tables import Path, Vector

Spec: TypeAlias = Path | Mapping[str, Any]

OWN_TABLES = ("mdp", "log", "data")
_SHARED_TABLES = ("policy", "start", "features")
# A longer `initial` stays out of the settings that the report quotes.
_LONGEST_INLINE = 1000
_DEEPEST = 32


def plain(value: Any, key: str, depth: int = 0) -> Any:
    """A value as JSON holds it. NaN is refused here, as JSON would lose it."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "tolist"):
        value = value.tolist()
    if depth > _DEEPEST:
        raise InputError(f"spec key {key}: it is nested too deeply; does it hold itself?")
    if isinstance(value, Mapping):
        return {str(own): plain(item, f"{key}.{own}".lstrip("."), depth + 1) for own, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, f"{key}.{position}", depth + 1) for position, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(
            f"spec key {key}: {value} is not a finite number; give an ordinary one, or None to leave it out"
        )
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"spec key {key}: a {type(value).__name__} cannot stand here; check the key's spelling and place")


def override(value: Any, key: str) -> str:
    """A value as `--set` takes it."""
    value = plain(value, key)
    return "" if value is None else value if isinstance(value, str) else _toml(value)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def adapter(name: str, code: Mapping[str, Any]) -> Adapter:
    """The named agent's adapter, from the keys of its entry that hold code."""
    kinds = [kind for kind in (*CALLABLE_KEYS, "env") if code.get(kind) is not None]
    if len(kinds) != 1:
        raise InputError(
            f"agent {name}: it has {' and '.join(kinds) or 'no code'}; in a dict spec, give its entry one of "
            "`operator`, `update` and `env`"
        )
    if kinds == ["env"]:
        return _live.Environment(name, _live.make(code["env"], name), code.get("policy"), code)
    return Function(name, kinds[0], code[kinds[0]], code)


class Request:
    """A spec as it was given, ready to become a job. The caller's dict is left as it is."""

    def __init__(self, spec: Spec, overrides: Mapping[str, Any] | None, varied: Iterable[str] | None = None) -> None:
        _native.forward_logs()
        self._tables: dict[str, _native.Table] = {}
        self._named: dict[tuple[str, int], str] = {}
        self._code: dict[str, dict[str, Any]] = {}
        self._counted: set[str] = set()
        self._changed = {*(overrides or ()), *(varied or ())}
        self._initial: Vector | None = None
        changes = [(key, override(value, key)) for key, value in (overrides or {}).items()]
        if isinstance(spec, Mapping):
            # A sweep makes its own jobs, so all that it needs must be in the document.
            inline_initial = varied is not None or "initial" in self._changed
            document = json.dumps(plain(self._document(dict(spec), inline_initial), ""))
            self.draft = _native.Draft(None, document, self._tables, changes)
        elif _tables.is_path(spec):
            self.draft = _native.Draft(spec, "", {}, changes)
        else:
            raise InputError(f"the spec is a {type(spec).__name__}; give a path, or a dict with `problem` and `agents`")

    def job(self, verb: str, code_version: str | None = None) -> _native.Job:
        return self.draft.job(verb, self._initial, code_version)

    def adapters(self, job: _native.Job) -> list[Adapter]:
        """One for each agent that runs the user's code."""
        adapters = [adapter(name, self._code_of(name)) for name in job.coded]
        owners: dict[int, str] = {}
        for own in adapters:
            is_live = isinstance(own, _live.Environment)
            if is_live and (first := owners.setdefault(id(own.env), own.name)) != own.name:  # type: ignore[attr-defined]
                raise InputError(
                    f"agents {first} and {own.name} would step one environment; give each its own, or give `env` as "
                    "an id or as a function that makes one"
                )
        return adapters

    def _code_of(self, agent: str) -> dict[str, Any]:
        """The code in the agent's own entry, or in the entry whose `count` made it."""
        is_own_entry = agent in self._code and agent not in self._counted
        return (
            self._code[agent] if is_own_entry else self._code.get(agent.rpartition("-")[0], self._code.get(agent, {}))
        )

    def refuse_code(self, verb: str) -> None:
        if self._code:
            raise InputError(
                f"`{verb}` needs tables, and agent {next(iter(self._code))} runs your code; use `simulate`"
            )

    def _document(self, spec: dict[str, Any], inline_initial: bool) -> dict[str, Any]:
        initial = spec.get("initial")
        if isinstance(initial, Result):
            initial = spec["initial"] = initial.theta
        if not inline_initial and initial is not None and not _tables.is_path(initial):
            vector = _tables.floats(initial, "`initial`")
            if vector.ndim == 1 and len(vector) > _LONGEST_INLINE:
                self._initial, spec["initial"] = np.ascontiguousarray(vector), None
        problem, agents = spec.get("problem"), spec.get("agents")
        if isinstance(problem, Mapping) and isinstance(agents, list | tuple):
            problem = spec["problem"] = dict(problem)
            spec["agents"] = [self._entry(dict(own), problem) if isinstance(own, Mapping) else own for own in agents]
            if callable(problem.get("policy")):
                del problem["policy"]
            self._lift_shared(problem, "problem")
        return spec

    def _entry(self, entry: dict[str, Any], problem: dict[str, Any]) -> dict[str, Any]:
        name, kind = str(entry.get("name")), str(problem.get("kind")).lower()
        policy = entry.get("policy", problem.get("policy"))
        if callable(policy) and (kind != "td" or entry.get("env") is None):
            raise InputError(f"agent {name}: a `policy` function is for kind `td` on a live `env`; give a table")
        if kind == "custom" or entry.get("env") is not None:
            keys = (*(CALLABLE_KEYS if kind == "custom" else ["env"]), *HOOK_KEYS)
            self._code[name] = {key: entry.pop(key) for key in keys if key in entry}
            if entry.get("count") is not None:
                self._counted.add(name)
            if kind != "custom":
                entry["env"] = "live"
            if callable(policy):
                self._code[name]["policy"] = policy
                entry.pop("policy", None)
        elif misplaced := [key for key in CALLABLE_KEYS if key in entry]:
            raise InputError(f'agent {name}: `{misplaced[0]}` is for kind `custom`; set problem.kind = "custom"')
        if entry.get("start") is None and problem.get("start") is None and "problem.start" not in self._changed:
            entry["start"] = _tables.own_start(entry.get("mdp"))
        if isinstance(entry.get("data"), tuple) and problem.get("target") is None:
            problem["target"] = _tables.DEFAULT_TARGET
        for key in OWN_TABLES:
            self._lift(entry, key, name, str(problem.get("target")))
        if kind != "linear":
            self._lift_shared(entry, name)
        return {key: value for key, value in entry.items() if value is not None}

    def _lift_shared(self, section: dict[str, Any], owner: str) -> None:
        for key in _SHARED_TABLES:
            if not _is_setting(key, section.get(key)):
                self._lift(section, key, owner)

    def _lift(self, section: dict[str, Any], key: str, owner: str, target: str = "") -> None:
        """Puts a table's name in the place of an object. One object is one table, however often it is used."""
        value = section.get(key)
        if value is not None and not _tables.is_path(value):
            name = self._named.setdefault((key, id(value)), f"<{key} of {owner}>".replace("\\", "/"))
            if name not in self._tables:
                self._tables[name] = _tables.table(key, value, name, target)
            section[key] = name


def _is_setting(key: str, value: Any) -> bool:
    """Whether the spec itself reads this value: a list of start states, or generated features."""
    if key == "start" and hasattr(value, "dtype"):
        return value.ndim == 0 or np.asarray(value).dtype.kind not in "fV"
    if key == "start":
        return isinstance(value, int | list | tuple | range)
    return key == "features" and isinstance(value, Mapping) and not any(np.ndim(cells) for cells in value.values())
