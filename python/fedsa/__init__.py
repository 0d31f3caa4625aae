"""Federated stochastic approximation: TD(λ), Q-learning and SGD across agents whose tables stay where they are."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import DivergedError, FedsaError, InputError, RunError, UserCodeError
from ._native import VERSION as __version__

_HOMES = {
    "_verbs": ("analyze", "load", "run", "simulate", "sweep"),
    "_network": ("Coordinator", "agent", "coordinator"),
    "_results": ("Analysis", "Result", "Sweep"),
}

if TYPE_CHECKING:
    from ._network import Coordinator, agent, coordinator
    from ._results import Analysis, Result, Sweep
    from ._verbs import analyze, load, run, simulate, sweep
else:
    # The `fedsa` command lives in this package too, and must not wait for NumPy to load.
    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f".{module}", __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Analysis",
    "Coordinator",
    "DivergedError",
    "FedsaError",
    "InputError",
    "Result",
    "RunError",
    "Sweep",
    "UserCodeError",
    "__version__",
    "agent",
    "analyze",
    "coordinator",
    "load",
    "run",
    "simulate",
    "sweep",
]
