import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("fedsa"))


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def command():
    """The installed `fedsa` script."""
    return COMMAND


@pytest.fixture
def cli():
    def run(*arguments):
        ended = subprocess.run([COMMAND, *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
        return json.loads(ended.stdout)

    return run


@pytest.fixture
def garnets():
    return {
        "rounds": 50,
        "problem": {"kind": "td", "discount": 0.9},
        "agents": [{"name": "site", "count": 3, "garnet": {"states": 10, "actions": 2, "branching": 3}}],
    }
