"""Native calls that Ctrl-C can stop, and the exceptions that come of them."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from . import _native
from ._code import Adapter
from ._errors import DivergedError, FedsaError, RunError
from ._results import Result

T = TypeVar("T")

# Not every system lets a signal end a wait for a lock.
_POLL_SECONDS = 0.1
# A call that takes longer to save and stop is left to end by itself.
_GRACE_SECONDS = 5.0


class Background(Generic[T]):
    """A native call on a thread of its own, which leaves the main thread free to take signals."""

    def __init__(self, call: Callable[[], T], interrupt: Callable[[], None] | None) -> None:
        self._interrupt = interrupt
        self._value: T
        self._error: BaseException | None = None
        self.ended = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(call,), name="fedsa", daemon=True)

    def start(self) -> None:
        """Starts the call, unless it has started. The caller must `stop` it on Ctrl-C."""
        if self._thread.ident is None:
            self._thread.start()

    def _work(self, call: Callable[[], T]) -> None:
        try:
            self._value = call()
        except BaseException as error:
            self._error = error
        self.ended.set()

    def stop(self) -> None:
        """Asks the call to save and stop, and waits for that."""
        if self._interrupt is not None:
            self._interrupt()
            self.ended.wait(_GRACE_SECONDS)

    def wait(self) -> T:
        """Starts the call if need be, and gives its value. Ctrl-C stops the call too."""
        try:
            self.start()
            while not self.ended.wait(_POLL_SECONDS):
                pass
        except BaseException:
            self.stop()
            raise
        if self._error is not None:
            raise self._error
        return self._value


def with_user_code(call: Callable[[], T], adapters: Sequence[Adapter]) -> T:
    """The call's value, unless the user's code raised during it."""
    try:
        value = call()
    except FedsaError:
        if not any(adapter.error for adapter in adapters):
            raise
    for adapter in adapters:
        adapter.reraise()
    return value


def conclude(outcome: _native.Outcome) -> Result:
    """The result of a run that has an answer. Any other run raises."""
    result, log = Result(outcome), logging.getLogger("fedsa")
    if outcome.reprinted:
        log.warning("this job has already ended, so its result is read from %s; choose another `out`", result.folder)
    if result.status not in ("finished", "converged"):
        error = (DivergedError if result.status == "diverged" else RunError)(result.message)
        error.result = result
        raise error
    for warning in result.warnings:
        log.warning("%s", warning)
    return result
