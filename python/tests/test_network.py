"""Python agents at a real coordinator."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import fedsa

PATIENCE = 60


def test_python_agents_train_beside_a_rust_one_with_the_simulations_bits(root, command):
    table = root / "examples/multi-task-lakes/icy.csv"
    sources = {"live": {"env": "FrozenLake-v1"}, "read": {"mdp": gymnasium.make("FrozenLake-v1")}}
    job = {"rounds": 20, "problem": {"kind": "q-learning", "discount": 0.9, "epsilon": 0.5}}
    rust = {"name": "rust", "mdp": table}
    marks = [{"name": "live", "env": "a lake"}, {"name": "read", "mdp": "at its site"}, rust]
    with fedsa.coordinator(job | {"agents": marks}, wait=PATIENCE) as hub, ThreadPoolExecutor() as pool:
        agents = [pool.submit(fedsa.agent, hub.invites[name], wait=PATIENCE, **own) for name, own in sources.items()]
        subprocess.run([command, "agent", "--invite", hub.invites["rust"], "--data", table], check=True)
        result = hub.result()
    assert [agent.result() for agent in agents] == [None, None]
    entries = [*({"name": name, **own} for name, own in sources.items()), rust]
    assert (result.digest, result.exact) == (fedsa.simulate(job | {"agents": entries}).digest, False)


def test_a_frames_classes_are_sent_only_with_consent():
    frame = pd.DataFrame({"x": np.arange(20.0), "sick": ["no", "yes"] * 10})
    job = {"rounds": 5, "problem": {"kind": "logistic", "target": "sick"}, "agents": [{"name": "a", "data": frame}]}
    with fedsa.coordinator(job, wait=PATIENCE) as hub, pytest.raises(fedsa.InputError, match="--share-values"):
        fedsa.agent(hub.invites["a"], data=frame)
    with fedsa.coordinator(job, wait=PATIENCE) as hub:
        fedsa.agent(hub.invites["a"], data=frame, share_values=["sick"])
        assert hub.result().digest == fedsa.simulate(job).digest


CUSTOM = {"rounds": 60, "problem": {"kind": "custom", "dim": 2}, "agents": [{"name": "a"}]}


@contextmanager
def beside_a_steady_agent(**arguments):
    """A coordinator waits for an agent that has failed only while it has another."""
    job = CUSTOM | {"agents": [{"name": "a"}, {"name": "steady"}]}
    with ThreadPoolExecutor() as pool, fedsa.coordinator(job, wait=PATIENCE, **arguments) as hub:
        pool.submit(fedsa.agent, hub.invites["steady"], update=lambda theta: theta, stateless=True, wait=PATIENCE)
        yield hub


AGENT = """
import os, signal, sys
import fedsa

invite, hooks, fate = sys.argv[1:]
count = 0

def update(theta, round):
    global count
    count += 1
    if round == 40 and fate != "lives":
        os.kill(os.getpid(), getattr(signal, fate))
    return theta + count

def restore(state):
    global count
    count = int(state)

own = {"save": lambda: b"%d" % count, "restore": restore} if hooks == "hooks" else {}
fedsa.agent(invite, update=update, wait=60, **own)
"""


@pytest.mark.parametrize(("hooks", "fate"), [("hooks", "SIGKILL"), ("hooks", "SIGINT"), ("none", "SIGKILL")])
def test_an_agent_that_dies_comes_back_and_only_hooks_keep_the_run_exact(hooks, fate):
    Path("member.py").write_text(AGENT)
    with beside_a_steady_agent(checkpoint_every=0) as hub:
        start = [sys.executable, "member.py", hub.invites["a"], hooks]
        assert subprocess.run([*start, fate], capture_output=True, check=False).returncode == -getattr(signal, fate)
        subprocess.run([*start, "lives"], check=True)
        result = hub.result()
    assert (result.exact, result.theta[0] == 60 * 61 / 4) == (hooks == "hooks",) * 2


def test_an_exceptions_text_stays_at_its_site_and_other_code_is_refused(caplog):
    broken = True

    def leaky(theta, round):
        if broken and round == 5:
            raise ValueError("patient 4711")
        return theta

    with beside_a_steady_agent() as hub:
        with pytest.raises(fedsa.UserCodeError, match="4711"):
            fedsa.agent(hub.invites["a"], update=leaky, stateless=True)
        with pytest.raises(fedsa.RunError, match="refused"):
            fedsa.agent(hub.invites["a"], update=lambda theta: theta, stateless=True)
        broken = False
        fedsa.agent(hub.invites["a"], update=leaky, stateless=True)
        assert hub.result().exact
    assert "ValueError" in caplog.text and "4711" not in caplog.text


def test_a_wrong_token_is_refused_and_plaintext_must_be_asked_for():
    with fedsa.coordinator(CUSTOM, wait=PATIENCE) as hub:
        invite = json.loads(hub.invites["a"].read_text())
        Path("forged.invite").write_text(json.dumps(invite | {"token": invite["token"][::-1]}))
        with pytest.raises(fedsa.RunError, match="refused"):
            fedsa.agent("forged.invite", update=abs)
    with fedsa.coordinator(CUSTOM, insecure=True, wait=PATIENCE) as hub:
        with pytest.raises(fedsa.InputError, match="insecure"):
            fedsa.agent(coordinator=hub.address, name="a", update=abs)
        fedsa.agent(coordinator=hub.address, name="a", insecure=True, update=lambda theta: theta + 1)
        assert hub.result().theta.tolist() == [60, 60]
