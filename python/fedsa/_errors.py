"""The exceptions. Their messages are those of the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Result


class FedsaError(Exception):
    """The base of every exception that fedsa raises."""

    __module__ = "fedsa"


class InputError(FedsaError, ValueError):
    """The spec, a table or an argument must change."""

    __module__ = "fedsa"


class RunError(FedsaError, RuntimeError):
    """The run ended without an answer. `result` tells how far it came, if it began."""

    __module__ = "fedsa"
    result: "Result | None" = None


class DivergedError(RunError):
    """θ grew without bound."""

    __module__ = "fedsa"


class UserCodeError(RunError):
    """The code of the agent named `agent` raised the exception in `__cause__`."""

    __module__ = "fedsa"
    agent: str = ""
