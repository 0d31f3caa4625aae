"""Runs the benchmarks and rewrites their tables in docs/benchmarks.md. Start it through `benches/run`."""

import argparse
import importlib.metadata
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import large_tables
import methods
import rounds
import scaling
import simulation
import soak
from harness import ROOT

PAGE = ROOT / "docs/benchmarks.md"


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    level = "AVX-512" if "avx512f" in Path("/proc/cpuinfo").read_text() else "no AVX-512"
    packages = ["numba", "jax", "flwr", "pandas", "scikit-learn", "scipy"]
    versions = ", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages)
    mpi = subprocess.check_output([Path(os.environ["FEDSA_MPI"]) / "bin/ompi_info", "--version"], text=True)
    rust = subprocess.check_output(["rustc", "--version"], text=True).split()[1]
    hardware = f"{os.cpu_count()} cores of an {processor} ({level})"
    return f"{hardware}, Linux, Rust {rust}.\nPeers: {versions}, {mpi.splitlines()[0]}."


SECTIONS: dict[str, Callable[[], str]] = {
    "machine": machine,
    "rounds": rounds.section,
    "simulation": simulation.section,
    "tables": large_tables.section,
    "methods": methods.section,
    "weak-spots": methods.weak_spots,
    "scaling": scaling.section,
    "states": scaling.states,
    "soaks": soak.section,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
    sections = parser.parse_args().sections
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        parser.error("this network reaches beyond loopback; use benches/run")
    for name in sections or SECTIONS:
        text, opening, closing = SECTIONS[name](), f"<!-- {name} -->\n", "\n<!-- end -->"
        before, _, rest = PAGE.read_text().partition(opening)
        PAGE.write_text(before + opening + text + rest[rest.index(closing) :])


if __name__ == "__main__":
    main()
