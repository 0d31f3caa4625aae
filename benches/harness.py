"""What the benchmarks share: starting contenders, taking turns, and tables."""

import functools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benches/peers"
REPEATS = int(os.environ.get("FEDSA_REPEATS", "5"))
# Removed when the interpreter exits.
_scratch = tempfile.TemporaryDirectory(prefix="fedsa-bench-")
SCRATCH = Path(_scratch.name)

# Among a run's flags, asks for its peak memory.
WATCH = object()

Figures = dict[str, float]
Row = Sequence[object]


@functools.cache
def programs() -> dict[str, str]:
    """Builds `fedsa` and the Rust programs in this folder, and gives their paths."""
    probes = [f"--bench={source.stem}" for source in (ROOT / "benches").glob("*.rs")]
    build = ["cargo", "build", "--release", "--locked", "--message-format=json", "--bins", *probes]
    lines = subprocess.check_output(build, cwd=ROOT).splitlines()
    return {made["target"]["name"]: made["executable"] for made in map(json.loads, lines) if made.get("executable")}


def memory(pid: int, field: str) -> float | None:
    """MiB from a child's status, unless it has ended."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else None


def peak_mib(pid: int) -> float:
    """Watches a child to its end. The peak that the system reports then can be this script's, from before the exec."""
    peak = 0.0
    while (seen := memory(pid, "VmHWM")) is not None:
        peak = seen
        time.sleep(0.01)
    return peak


def measured(*command: object, parse: bool = True, watch: bool = False) -> dict[str, Any]:
    """The JSON that a command prints, with its wall time as `wall`, and if it is watched its `peak_mib`."""
    # Some hosts pin OpenBLAS to old kernels, which would slow the peers.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log, env=environment, cwd=SCRATCH)
        spent = {"peak_mib": peak_mib(process.pid)} if watch else {}
        process.wait()
        spent["wall"] = time.perf_counter() - began
        out.seek(0)
        log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read().decode()}")
        return (json.load(out) if parse else {}) | spent


def fedsa(verb: str, spec: Path, *flags: object, **settings: object) -> dict[str, Any]:
    """A fresh run with its defaults, checkpoints included. `step__alpha=1` stands for `--set step.alpha=1`."""
    overrides = [part for key, value in settings.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]
    shutil.rmtree(SCRATCH / "runs", ignore_errors=True)
    return measured(
        programs()["fedsa"],
        verb,
        spec,
        "--json",
        *(flag for flag in flags if flag is not WATCH),
        *overrides,
        watch=WATCH in flags,
    )


def peer(script: str, *flags: object) -> dict[str, Any]:
    return measured(sys.executable, PEERS / script, *flags)


def write(name: str, text: str) -> Path:
    (SCRATCH / name).write_text(text)
    return SCRATCH / name


def alternate(contenders: Mapping[str, Callable[[], Figures]], repeats: int = REPEATS) -> dict[str, Figures]:
    """The contenders take turns, so that a drifting machine treats them alike. Each figure is a median."""
    turns = [{name: contender() for name, contender in contenders.items()} for _ in range(repeats)]
    return {
        name: {key: statistics.median(turn[name][key] for turn in turns) for key in turns[0][name]}
        for name in contenders
    }


def only(figures: Mapping[str, Any], *keys: str) -> Figures:
    return {key: figures[key] for key in keys}


def nanoseconds_per_step(result: Mapping[str, Any]) -> float:
    return float(1e9 * result["seconds"] / result["samples"])


def shown(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"


def against(ratio: float, target: float) -> str:
    """How many times better fedsa is, in bold where that is short of the target."""
    return f"{shown(ratio)}×" if ratio >= target else f"**{shown(ratio)}×**"


def table(header: Row, rows: Iterable[Row]) -> str:
    def line(cells: Row) -> str:
        text = "| " + " | ".join(map(shown, cells)) + " |"
        print(text, file=sys.stderr, flush=True)
        return text

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])
