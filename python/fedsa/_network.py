"""A job across machines: its coordinator, and the agents that join it."""

import atexit
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from . import _native, _tables
from ._calls import Background, conclude, with_user_code
from ._code import Adapter
from ._errors import InputError
from ._results import Result
from ._spec import OWN_TABLES, Request, Spec, adapter
from ._tables import Path, Vector

_START_POLL_SECONDS = 0.01


class Coordinator:
    """A coordinator that serves on a thread of this process. Leaving a `with` block stops it."""

    def __init__(
        self, job: _native.Job, options: _native.Options, listen: str, credentials: Path | None, advertise: str | None
    ) -> None:
        port = _native.Port(listen)
        folder = None if credentials is None else pathlib.Path(credentials).absolute()
        self.address: str = port.address
        """Where it listens, as HOST:PORT."""
        self.invites = {} if folder is None else {name: folder / f"{name}.invite" for name in job.names}
        """Each agent's invite file, to be copied to that agent alone."""
        self._options = options
        self._call = Background(lambda: job.coordinate(options, port, folder, advertise), options.interrupt)
        atexit.register(self.stop)
        try:
            self._call.start()
            while options.rounds_served() is None:
                if self._call.ended.wait(_START_POLL_SECONDS):
                    self.result()
                    break
        except BaseException:
            self.stop()
            raise

    @property
    def rounds(self) -> int:
        """The rounds done so far."""
        return self._options.rounds_served() or 0

    @property
    def done(self) -> bool:
        """Whether `result` would return at once."""
        return self._call.ended.is_set()

    def result(self) -> Result:
        """Waits for the run to end. It raises as `simulate` does."""
        outcome = self._call.wait()
        atexit.unregister(self.stop)
        return conclude(outcome)

    def stop(self) -> None:
        """Saves to `out`, if there is one, and stops. The agents keep dialling, for a coordinator that resumes."""
        atexit.unregister(self.stop)
        self._call.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def coordinator(
    spec: Spec,
    listen: str = "127.0.0.1:0",
    *,
    advertise: str | None = None,
    credentials: Path = ".fedsa/credentials",
    insecure: bool = False,
    set: Mapping[str, Any] | None = None,
    out: Path | None = None,
    wait: float | None = None,
    save_iterates: int | None = None,
    checkpoint_every: float | None = None,
    progress: bool = True,
) -> Coordinator:
    """Starts a coordinator, and returns once its invites are written. It uses no agent's own table or code.

    Args:
        spec: As for `simulate`. An entry needs only its name and, unless the kind is `custom`, its source's key.
        listen: Where to listen, such as "0.0.0.0:7600". Port 0 takes any free one.
        advertise: The HOST:PORT that invites tell agents to dial, if not the one listened on.
        credentials: The folder of the invites. Those that are missing are made.
        insecure: Serve plaintext, and let anyone join under any free name.
        out: The run's folder. Only with it can a coordinator that was stopped resume.
        wait: How many seconds to wait for an absent agent; 600 by default.
    """
    options = _native.Options(
        out=out, wait=wait, save_iterates=save_iterates, checkpoint_every=checkpoint_every, progress=progress
    )
    job = Request(spec, set).job("coordinator")
    return Coordinator(job, options, listen, None if insecure else credentials, advertise)


def agent(
    invite: Path | None = None,
    *,
    mdp: Any = None,
    log: Any = None,
    data: Any = None,
    target: str = _tables.DEFAULT_TARGET,
    share_values: Sequence[str] = (),
    env: Any = None,
    policy: Callable[[Any], Any] | None = None,
    operator: Callable[..., Any] | None = None,
    update: Callable[..., Any] | None = None,
    save: Callable[[], bytes] | None = None,
    restore: Callable[[bytes], object] | None = None,
    stateless: bool = False,
    scores: Callable[[Vector], Mapping[str, float]] | None = None,
    rows: int | None = None,
    code_version: str | None = None,
    coordinator: str | None = None,
    insecure: bool = False,
    name: str | None = None,
    wait: float | None = None,
) -> None:
    """Joins a coordinator as one agent, and returns when the run has its answer. It dials again after any setback.

    Give at most one of `mdp`, `log`, `data`, `env`, `operator` and `update`. These and the hooks, from `policy` to
    `rows`, are as in an entry of a dict spec.

    Args:
        invite: This agent's invite file.
        target: The name that `y` goes by in `data=(X, y)`.
        share_values: The `data` columns whose distinct values (classes, categories) may be sent.
        code_version: Names your code and its data; by default, the code's source text does. A run that one version
            began refuses another.
        coordinator: An address to dial in place of the invite's.
        insecure: Join in plaintext and without an invite; needs `coordinator` and `name`.
        wait: How many seconds to keep dialling a coordinator that is away; 600 by default.
    """
    _native.forward_logs()
    if (invite is not None, name is not None) != (not insecure, insecure) or (insecure and coordinator is None):
        raise InputError("give an invite, or for plaintext `insecure=True` with `coordinator` and `name`")
    sources = {"mdp": mdp, "log": log, "data": data, "env": env, "operator": operator, "update": update}
    given = [key for key, source in sources.items() if source is not None]
    if len(given) > 1:
        raise InputError(f"both `{given[0]}` and `{given[1]}` are given; an agent learns from one")
    if policy is not None and (env is None or not callable(policy)):
        raise InputError("an agent's own `policy` is a function for its live `env`; a table goes in the spec")
    hooks = {"policy": policy, "save": save, "restore": restore, "stateless": stateless, "scores": scores, "rows": rows}
    adapters: list[Adapter] = []

    def adapt(name: str) -> Adapter | None:
        if all(code is None for code in (env, operator, update)):
            return None
        adapters.append(adapter(name, sources | hooks))
        adapters[0].version = code_version or adapters[0].version
        return adapters[0]

    own = next((_tables.table(key, sources[key], f"<{key}>", target) for key in given if key in OWN_TABLES), None)
    start = _tables.own_start(mdp)
    tables = (own, None if start is None else _tables.table("start", start, "<start of the environment>"))
    shared = [share_values] if isinstance(share_values, str) else share_values
    options = _native.Options(wait=wait)
    with_user_code(lambda: _native.join((invite, name or ""), coordinator, adapt, tables, shared, options), adapters)
