"""What can be done with a spec on one machine."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from .__main__ import OWN_COMMAND
from ._calls import Background, conclude, with_user_code
from ._errors import InputError
from ._results import Analysis, Result, Sweep
from ._spec import Request, Spec, override
from ._tables import Path


def simulate(
    spec: Spec,
    *,
    set: Mapping[str, Any] | None = None,
    out: Path | None = None,
    threads: int | None = None,
    save_iterates: int | None = None,
    checkpoint_every: float | None = None,
    code_version: str | None = None,
    progress: bool = True,
) -> Result:
    """Runs a job in this process, with the same bits as over the network.

    Args:
        spec: A TOML file, a folder with a `spec.toml`, or a dict that may hold frames, arrays and code.
        set: Overrides by dotted key, as in `{"step.alpha": 0.1}`. None removes a key.
        out: The run's folder, from which the same call resumes. Without it nothing is written.
        threads: The most threads to use; by default every core. Your own code runs on the calling thread.
        save_iterates: Also write θ̄ to `iterates.csv` in `out` every so many rounds.
        checkpoint_every: The shortest time between two checkpoints, in seconds.
        code_version: Names your code and its data. Only with it is a run of your code resumed from `out`.
        progress: Show a progress bar if stderr is a terminal.

    Raises:
        InputError: The spec or a table must change.
        RunError: There is no answer, as θ diverged (`DivergedError`) or your code raised (`UserCodeError`).
    """
    options = _native.Options(
        out=out, workers=threads, save_iterates=save_iterates, checkpoint_every=checkpoint_every, progress=progress
    )
    request = Request(spec, set)
    job = request.job("simulate", code_version)
    adapters = request.adapters(job)
    if not adapters:
        return conclude(Background(lambda: job.simulate([], options), options.interrupt).wait())
    # The user's code stays on this thread, where its thread-local state is and where Ctrl-C arrives.
    for adapter in adapters:
        adapter.on_interrupt = options.interrupt
    return conclude(with_user_code(lambda: job.simulate(adapters, options), adapters))


def run(
    spec: Spec,
    *,
    set: Mapping[str, Any] | None = None,
    out: Path | None = None,
    processes: int | None = None,
    save_iterates: int | None = None,
    checkpoint_every: float | None = None,
    code_version: str | None = None,
    progress: bool = True,
) -> Result:
    """Runs a job with a coordinator and agents that talk gRPC over TLS on loopback. See `simulate` for the arguments.

    Agents with tables share `processes` child processes. Those with your own code take turns on a thread of this one.
    """
    options = _native.Options(
        out=out, workers=processes, save_iterates=save_iterates, checkpoint_every=checkpoint_every, progress=progress
    )
    request = Request(spec, set)
    job = request.job("run", code_version)
    adapters = request.adapters(job)
    for adapter in adapters:
        adapter.version = code_version or adapter.version
    call = Background(lambda: job.run(adapters, options, OWN_COMMAND), options.interrupt)
    return conclude(with_user_code(call.wait, adapters))


def analyze(spec: Spec, *, set: Mapping[str, Any] | None = None, effort: float = 1.0) -> Analysis:
    """Finds the exact θ*, the paper's constants and bounds, and the bias of a constant step.

    `effort` scales the work that a quantity may take before it is left out as too costly.
    """
    if not effort > 0:
        raise InputError(f"`effort` is {effort}; give a number above 0")
    request = Request(spec, set)
    request.refuse_code("analyze")
    job = request.job("analyze")
    return Analysis(*Background(lambda: job.analyze(effort), None).wait())


def sweep(
    spec: Spec,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    seeds: int | None = None,
    alone: bool = False,
    set: Mapping[str, Any] | None = None,
    out: Path | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Sweep:
    """Simulates every combination of the values in `vary`, as in `{"local_steps": [1, 10]}`, for `seeds` seeds.

    With `alone`, each agent is also trained by itself as a baseline. See `simulate` for the other arguments.
    """
    options = _native.Options(out=out, workers=threads, progress=progress)
    request = Request(spec, set, varied=vary or ())
    request.refuse_code("sweep")
    axes = []
    for key, values in (vary or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"`vary` has a single value for {key}; give a list")
        axes.append((key, [override(value, key) for value in values]))
    call = Background(lambda: request.draft.sweep(axes, seeds, alone, options, Sweep.FILES), options.interrupt)
    return Sweep(*call.wait())


def load(folder: Path) -> Result:
    """Reads the result in a run's folder, whether Python or the command line wrote it."""
    return Result(_native.Outcome.load(folder))
