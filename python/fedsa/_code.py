"""The user's callables, in the one form that the native module calls."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._errors import InputError, UserCodeError
from ._tables import Vector

CALLABLE_KEYS = ("operator", "update")
HOOK_KEYS = ("save", "restore", "stateless", "scores", "rows")


class Adapter:
    """One agent's code with its hooks. It keeps what the code raises until the run has ended."""

    kind: str

    def __init__(self, name: str, code: object, hooks: Mapping[str, Any]) -> None:
        self.name = name
        self.version = _source(code)
        self.rows = hooks.get("rows")
        self.error: BaseException | None = None
        self.on_interrupt: Callable[[], None] = lambda: None
        self._save, self._restore, self._scores = (hooks.get(key) for key in ("save", "restore", "scores"))
        for key in ("save", "restore", "scores"):
            self._require(hooks.get(key) is None or callable(hooks[key]), f"`{key}` is not callable; give a function")
        self._require((self._save is None) == (self._restore is None), "`save` and `restore` go together; give both")
        is_count = isinstance(self.rows, int | np.integer) and 0 < self.rows < 2**63
        self._require(self.rows is None or is_count, f"`rows` is {self.rows!r}; give a whole number above 0")
        if hooks.get("stateless") and self._save is None:
            self._save, self._restore = bytes, lambda _: None

    def _require(self, condition: object, message: str) -> None:
        if not condition:
            raise InputError(f"agent {self.name}: {message}")

    def begin(self, seed: int) -> None:
        """Called once before the first round."""

    def save(self) -> bytes | None:
        if self._save is None:
            return None
        state = self._save()
        if not isinstance(state, bytes | bytearray | memoryview):
            raise TypeError(f"`save` returned a {type(state).__name__}; return bytes")
        return bytes(state)

    def restore(self, state: bytes) -> None:
        if self._restore is not None:
            self._restore(state)

    def scores(self, theta: Vector) -> dict[str, float]:
        scores = {} if self._scores is None else self._scores(theta)
        if not isinstance(scores, Mapping):
            raise TypeError(f'`scores` returned a {type(scores).__name__}; return a dict, such as {{"loss": 0.1}}')
        return {str(name): float(score) for name, score in scores.items()}

    def failed(self, error: BaseException) -> tuple[str, str]:
        """Notes an exception, and words it for this site and for the coordinator: its text may quote the data."""
        self.error = self.error or error
        if not isinstance(error, Exception):
            self.on_interrupt()
        return _raised(error), f"its code raised {type(error).__name__}; see that agent's own output"

    def reraise(self) -> None:
        """Raises what the code raised, if anything."""
        if isinstance(self.error, Exception):
            failure = UserCodeError(f"agent {self.name}: {_raised(self.error)}")
            failure.agent = self.name
            raise failure from self.error
        if self.error is not None:
            raise self.error


def _raised(error: BaseException) -> str:
    return f"its code raised {type(error).__name__}: {error}"


def _source(code: Any) -> str:
    """Enough of the code's text to notice most edits when an agent comes back to a run."""
    code = getattr(code, "unwrapped", getattr(code, "func", code))
    code = getattr(code, "__self__", code) if inspect.ismethod(code) else code
    definition = code if inspect.isroutine(code) else type(code)
    try:
        return inspect.getsource(definition)
    except (OSError, TypeError):
        return str(getattr(definition, "__qualname__", ""))


class Function(Adapter):
    """One sample's F(θ) or a round's update. It gets θ, and those of the extras that its signature names."""

    def __init__(self, name: str, kind: str, function: Any, hooks: Mapping[str, Any]) -> None:
        super().__init__(name, function, hooks)
        self._require(callable(function), f"`{kind}` is not callable; give a function of θ")
        self.kind, self._function = kind, function
        offered = ("name", "rng", "round", "local_steps", "step") if kind == "update" else ("name", "rng")
        try:
            parameters = list(inspect.signature(function).parameters.values())[1:]
        except ValueError:
            parameters = []
        # A parameter with a default keeps it: `lambda theta, name=name: ...` is how closures are written in loops.
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        self._wanted = [own.name for own in parameters if own.kind in named and own.default is own.empty]
        for wanted in self._wanted:
            self._require(wanted in offered, f"`{kind}` takes `{wanted}`; after θ it may take {', '.join(offered)}")
        self._rng = np.random.default_rng(0)
        # Where nothing need be added, the native module skips `call`.
        self.direct = None if self._wanted else function

    def begin(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def save(self) -> bytes | None:
        state = super().save()
        return None if state is None else json.dumps(self._rng.bit_generator.state).encode() + b"\n" + state

    def restore(self, state: bytes) -> None:
        stream, _, own = state.partition(b"\n")
        self._rng.bit_generator.state = json.loads(stream)
        super().restore(own)

    def call(self, theta: Vector, round: int = 0, local_steps: int = 0, step: float | None = None) -> object:
        extras = {"name": self.name, "rng": self._rng, "round": round, "local_steps": local_steps, "step": step}
        return self._function(theta, **{wanted: extras[wanted] for wanted in self._wanted})

    def vector(self, returned: Any, dim: int) -> Vector:
        """What the function returned, if that was not already a plain vector of the right length."""
        vector = np.ascontiguousarray(returned, dtype=np.float64)
        if returned is None or vector.shape != (dim,):
            found = "None" if returned is None else f"shape {vector.shape}"
            raise ValueError(f"`{self.kind}` returned {found}; return a flat vector of dim = {dim} numbers")
        return vector
