"""Soak benchmarks for a networked run: many agents, a huge θ, a million rounds, and what safety costs."""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Row, memory, peak_mib, programs, table

Report = dict[str, Any]

TD = """
rounds = {rounds}
local_steps = 10
method = "local-sa"
step.alpha = 0.05

[problem]
kind = "td"
discount = 0.9
features = {{ random = 16, seed = 0 }}

[[agents]]
name = "site"
count = {agents}
garnet = {{ states = 64, actions = 2, branching = 2, heterogeneity = 0.2 }}
"""

IDLE = """
rounds = {rounds}
method = "local-sa"
step.alpha = 1.0

[problem]
kind = "custom"
dim = {dim}

[[agents]]
name = "site"
count = 4
"""


class Federation:
    """A coordinator on loopback, and agent processes that share its agents evenly."""

    def __init__(self, folder: Path, agents: int, flags: Sequence[str]) -> None:
        self.folder, self.agents, self.flags = folder, agents, flags
        self.started: list[subprocess.Popen[bytes]] = []
        self.address = ""

    def spawn(self, program: str, arguments: Sequence[str], name: str) -> subprocess.Popen[bytes]:
        command = [programs()[program], *arguments]
        with (self.folder / f"{name}.out").open("w") as out, (self.folder / f"{name}.log").open("a") as log:
            self.started.append(subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=log))
        return self.started[-1]

    def log(self) -> str:
        return (self.folder / "coordinator.log").read_text()

    def start_coordinator(self, *flags: str) -> subprocess.Popen[bytes]:
        usual = ["coordinator", ".", "--listen", "127.0.0.1:0", "--out", "out"]
        coordinator = self.spawn("fedsa", [*usual, *self.flags, *flags], "coordinator")
        while not (found := re.search(r"listening on (\S+)\n", self.log())):
            if coordinator.poll() is not None:
                sys.exit(self.log())
            time.sleep(0.01)
        self.address = found[1]
        return coordinator

    def start_agents(self, process: int, processes: int) -> subprocess.Popen[bytes]:
        names = [f"site-{agent}" for agent in range(process, self.agents, processes)]
        if "--insecure" in self.flags:
            who = ["--coordinator", self.address, *(f"--name={name}" for name in names)]
        else:
            who = [f"--invite={invite(name)}" for name in names]
        return self.spawn("fedsa", ["agent", *who, *self.flags], "agents")

    def is_simulated_alike(self, result: Report) -> bool:
        if self.spawn("fedsa", ["simulate", ".", "--json"], "simulate").wait():
            return False
        return bool(result["digest"] == json.loads((self.folder / "simulate.out").read_text())["digest"])

    def finish(self, coordinator: subprocess.Popen[bytes], is_right: Callable[[Report], bool]) -> Report:
        peak = peak_mib(coordinator.pid)
        if coordinator.wait():
            sys.exit(self.log())
        result = json.loads((self.folder / "out/result.json").read_text())
        return {
            "rounds_per_s": round(result["rounds"] / result["seconds"], 2),
            "coordinator_peak_mib": round(peak, 1),
            "same_bits": result["exact"] and is_right(result),
        }

    def run(self, processes: int, *coordinator_flags: str) -> Report:
        coordinator = self.start_coordinator(*coordinator_flags)
        for process in range(processes):
            self.start_agents(process, processes)
        return self.finish(coordinator, self.is_simulated_alike)

    def run_idle(self) -> Report:
        coordinator = self.start_coordinator()
        for name in (f"site-{agent}" for agent in range(self.agents)):
            self.spawn("idle_agent", [self.address, name] if "--insecure" in self.flags else [invite(name)], "agents")
        return self.finish(coordinator, lambda result: set(result["theta"]) == {result["rounds"] / 1024})


def invite(name: str) -> str:
    return f".fedsa/credentials/{name}.invite"


@contextmanager
def federation(spec: str, *flags: str, agents: int = 4, **sizes: int) -> Iterator[Federation]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "spec.toml").write_text(spec.format(agents=agents, **sizes))
        made = Federation(Path(folder), agents, flags)
        try:
            yield made
        finally:
            for process in made.started:
                process.kill()
                process.wait()


def many_agents() -> Report:
    """1,000 agents at d = 16, sharing 8 connections and with one each: the coordinator stays under 100 MiB."""
    runs = {}
    for processes in (8, 1000):
        with federation(TD, agents=1000, rounds=300) as made:
            runs[f"{processes}_processes"] = made.run(processes)
    return runs | {"holds": all(run["same_bits"] and run["coordinator_peak_mib"] < 100 for run in runs.values())}


def large_theta() -> Report:
    """4 idle agents at d = 1,000,000, in plaintext: the coordinator stays under 100 MiB."""
    with federation(IDLE, "--insecure", dim=1_000_000, rounds=200) as made:
        run = made.run_idle()
    return run | {"holds": run["same_bits"] and run["coordinator_peak_mib"] < 100}


def huge_theta() -> Report:
    """4 idle agents at d = 10,000,000."""
    with federation(IDLE, dim=10_000_000, rounds=30) as made:
        run = made.run_idle()
    return run | {"holds": run["same_bits"]}


def footprint(pid: int) -> tuple[float, int] | None:
    """A process's resident MiB and open descriptors, unless it has ended."""
    resident = memory(pid, "VmRSS")
    return (resident, len(os.listdir(f"/proc/{pid}/fd"))) if resident else None


def million_rounds() -> Report:
    """1,000,000 rounds while agents are killed and frozen in turn: memory and descriptors stay flat."""
    with federation(TD, "--link-timeout", "500ms", rounds=1_000_000) as made:
        coordinator = made.start_coordinator()
        agents = [made.start_agents(process, 4) for process in range(4)]
        samples: dict[str, list[tuple[float, int]]] = {"coordinator": [], "agent": []}
        for turn in itertools.count():
            time.sleep(2)
            # The first agent is never killed, so that it too can show a leak.
            now = footprint(coordinator.pid), footprint(agents[0].pid)
            if now[0] is None or now[1] is None:
                break
            samples["coordinator"].append(now[0])
            samples["agent"].append(now[1])
            if turn % 2:
                agents[0].send_signal(signal.SIGSTOP)
                time.sleep(0.8)
                agents[0].send_signal(signal.SIGCONT)
            else:
                victim = 1 + turn // 2 % 3
                agents[victim].kill()
                agents[victim] = made.start_agents(victim, 4)
        run = made.finish(coordinator, made.is_simulated_alike) | {"reconnects": made.log().count("is back")}
    del run["coordinator_peak_mib"]  # It had ended before `finish` could look.
    holds = run["same_bits"] and run["reconnects"] >= 10
    for who, taken in samples.items():
        # The second quarter, once allocators have warmed up, against the last.
        quarter = len(taken) // 4
        parts = taken[quarter : 2 * quarter], taken[-quarter:]
        mib = run[f"{who}_mib"] = [round(statistics.median(size for size, _ in part), 1) for part in parts]
        descriptors = run[f"{who}_descriptors"] = [min(count for _, count in part) for part in parts]
        holds &= mib[1] < mib[0] + 2 and descriptors[1] <= descriptors[0]
    return run | {"holds": holds}


def cost_of_safety() -> Report:
    """TLS and checkpoints together cost under 15% with 4 agents at d = 16 and H = 10; 9 alternating pairs."""
    pairs = []
    for _ in range(9):
        with federation(TD, rounds=40_000) as made:
            safe = made.run(4)
        with federation(TD, "--insecure", rounds=40_000) as made:
            pairs.append((safe, made.run(4, "--checkpoint-every", "1h")))
    cost = statistics.median(1 - safe["rounds_per_s"] / bare["rounds_per_s"] for safe, bare in pairs)
    return {
        "rounds_per_s": statistics.median(safe["rounds_per_s"] for safe, _ in pairs),
        "bare_rounds_per_s": statistics.median(bare["rounds_per_s"] for _, bare in pairs),
        "cost": round(cost, 3),
        "holds": cost < 0.15 and all(run["same_bits"] for pair in pairs for run in pair),
    }


def section() -> str:
    def row(soak: Callable[[], Report]) -> Row:
        report = soak()
        verdict = "holds" if report.pop("holds") else "**fails**"
        return (soak.__doc__ or "").rstrip("."), described(report), verdict

    return table(["Soak", "Measured", ""], map(row, (many_agents, huge_theta, million_rounds, cost_of_safety)))


# Speed is not what a soak is judged by, and the bits are part of its verdict.
HIDDEN = {"same_bits", "rounds_per_s", "bare_rounds_per_s"}


def described(report: Report) -> str:
    def value(figure: object) -> str:
        return f"({described(figure)})" if isinstance(figure, dict) else str(figure)

    return ", ".join(
        f"{name.replace('_', ' ')} {value(figure)}" for name, figure in report.items() if name not in HIDDEN
    )
