"""A Gymnasium environment as numbered states or points, and numbered actions."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._code import Adapter
from ._errors import InputError
from ._tables import Vector, is_environment

# A product of discrete spaces with more elements than this is treated as a point.
_MOST_STATES = 1_000_000


def plain(element: Any) -> Any:
    """An element of a discrete space as an int, or as nested tuples of them. Its text is its label."""
    if isinstance(element, np.ndarray | np.generic):
        element = element.tolist()
    if isinstance(element, Mapping):
        element = [element[key] for key in sorted(element)]
    if isinstance(element, list | tuple):
        return tuple(map(plain, element))
    return int(element) if isinstance(element, bool) else element


def _elements(space: Any) -> list[Any] | None:
    """Every element of a finite space, unless there are too many."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return list(range(int(space.start), int(space.start + space.n)))
    build: Callable[[Any], Any]
    if isinstance(space, spaces.Tuple):
        factors, build = [_elements(part) for part in space.spaces], tuple
    elif isinstance(space, spaces.Dict):
        factors = [_elements(part) for part in space.spaces.values()]
        build = lambda parts: dict(zip(space.spaces, parts, strict=True))  # noqa: E731
    elif isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        is_binary = isinstance(space, spaces.MultiBinary)
        starts, counts = (0, np.full(space.shape, 2)) if is_binary else (space.start, space.nvec)  # type: ignore[union-attr]
        factors = [list(range(start, start + count)) for start, count in np.broadcast(starts, counts)]
        build = lambda parts: np.array(parts, dtype=space.dtype).reshape(space.shape)  # noqa: E731
    else:
        return None
    finite = [factor for factor in factors if factor is not None]
    if len(finite) < len(factors) or math.prod(map(len, finite)) > _MOST_STATES:
        return None
    return [build(parts) for parts in itertools.product(*finite)]


def make(env: Any, name: str) -> Any:
    """The environment itself, or a new one from a Gymnasium id or a function."""
    if isinstance(env, str):
        import gymnasium

        try:
            return gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise InputError(f"agent {name}: {error}") from None
    made = env() if isinstance(env, type) or (callable(env) and not is_environment(env)) else env
    if not is_environment(made) or hasattr(made, "num_envs"):
        raise InputError(
            f"agent {name}: `env` gives a {type(made).__name__}; give a single Gymnasium environment, its id, or a "
            "function that makes one"
        )
    return made


class Environment(Adapter):
    """An environment that Rust steps. With a `policy` to evaluate, it has one action: to follow that policy."""

    kind = "env"

    def __init__(self, name: str, env: Any, policy: Callable[[Any], Any] | None, hooks: Mapping[str, Any]) -> None:
        from gymnasium import spaces

        super().__init__(name, env, hooks)
        self.env, self._policy, self._seen = env, policy, None
        self._require(not (policy and self._save), "a `policy` function cannot go with `save`; put it in a wrapper")
        self._actions = [None] if policy else _elements(env.action_space) or []
        self._require(self._actions, f"its environment's actions are {env.action_space}; make them Discrete")
        self.actions = [str(plain(action)) for action in self._actions]
        space, elements = env.observation_space, _elements(env.observation_space)
        self.states = None if elements is None else [str(plain(state)) for state in elements]
        self._positions = {plain(state): position for position, state in enumerate(elements or [])}
        self.bounds: list[list[float]] = []
        self._flatten = (
            (lambda seen: seen) if isinstance(space, spaces.Box) else lambda seen: spaces.flatten(space, seen)
        )
        if elements is None:
            self._require(space.is_np_flattenable, f"its environment's observations are {space}; make them a Box")
            box: Any = spaces.flatten_space(space)
            self.bounds = np.column_stack([box.low, box.high]).astype(float).tolist()

    def _observe(self, seen: Any) -> int | Vector:
        self._seen = seen
        if self.states is not None:
            position = self._positions.get(seen if type(seen) is int else plain(seen))
            if position is not None:
                return position
        elif (point := np.ascontiguousarray(self._flatten(seen), dtype=np.float64)).size == len(self.bounds):
            return point
        raise ValueError(f"the observation {seen!r} is not in {self.env.observation_space}")

    def reset(self, seed: int | None) -> int | Vector:
        return self._observe(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> tuple[int | Vector, float, bool, bool]:
        chosen = self._policy(self._seen) if self._policy else self._actions[action]
        seen, reward, terminated, truncated, _ = self.env.step(chosen)
        return self._observe(seen), float(reward), bool(terminated), bool(truncated)
