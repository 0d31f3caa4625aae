"""Operators and updates written in Python."""

import signal
import threading
import traceback

import numpy as np
import pytest

import fedsa


def spec(*entries, dim=1, **settings):
    agents = [{"name": name, **entry} for name, entry in zip("abc", entries, strict=False)]
    return {"rounds": 2, "local_steps": 2, "problem": {"kind": "custom", "dim": dim}, "agents": agents, **settings}


def test_an_operator_and_an_update_both_follow_algorithm_1():
    def update(theta, local_steps, step):
        theta += (12 - theta) * (1 - (1 - step) ** local_steps)
        return theta

    pair = ({"operator": lambda theta: theta - 4, "rows": 3}, {"update": update, "rows": 1})
    assert fedsa.simulate(spec(*pair, step={"alpha": 0.5})).theta.tolist() == [8 * 15 / 16]
    assert fedsa.simulate(spec(*pair, step={"alpha": 0.5}, weights="rows")).theta.tolist() == [6 * 15 / 16]


def test_code_gets_what_its_signature_names_on_the_calling_thread():
    calls = []

    def update(theta, name, round, step, rng=None):
        calls.append((name, round, step, rng, threading.current_thread()))
        return theta

    fedsa.simulate(spec({"update": update, "count": 2}))
    assert calls == [(name, round, None, None, threading.main_thread()) for round in (0, 1) for name in ("a-0", "a-1")]


@pytest.mark.parametrize(
    "form", [np.array, list, np.float32, np.int64, lambda x: np.array(x, ">f8"), lambda x: np.repeat(x, 2)[::2]]
)
def test_an_update_may_come_in_any_form_of_vector(form):
    assert fedsa.simulate(spec({"update": lambda _: form([1.0, 2.0, 3.0])}, dim=3)).theta.tolist() == [1, 2, 3]


def test_a_long_vector_starts_from_initial_and_is_scored():
    initial = np.linspace(0, 1, 50_000, dtype=np.float32)
    entry = {"update": lambda theta: 2 * theta, "scores": lambda theta: {"top": theta.max()}}
    result = fedsa.simulate(spec(entry, dim=len(initial), initial=initial))
    assert np.array_equal(result.theta, 4 * initial) and result.agents[0]["top"] == 4
    assert len(result.settings) < 1000


@pytest.mark.parametrize("verb", ["simulate", "run"])
def test_only_code_with_hooks_is_exact(verb):
    noisy = {"operator": lambda theta, rng: theta - rng.normal()}
    unknown, stateless = (
        getattr(fedsa, verb)(spec(noisy | own, step={"alpha": 0.1})) for own in ({}, {"stateless": True})
    )
    assert (unknown.exact, stateless.exact) == (False, True)
    assert unknown.digest == stateless.digest == fedsa.simulate(spec(noisy, step={"alpha": 0.1})).digest


@pytest.mark.parametrize("verb", ["simulate", "run"])
def test_an_exception_arrives_with_its_traceback_and_agent(verb):
    def broken(theta):
        return {}["missing"]

    with pytest.raises(fedsa.UserCodeError, match="agent b: its code raised KeyError: 'missing'") as raised:
        getattr(fedsa, verb)(spec({"update": lambda theta: theta}, {"update": broken}))
    assert raised.value.agent == "b"
    assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "broken"


@pytest.mark.parametrize(
    ("entry", "error", "words"),
    [
        ({"update": lambda theta: None}, fedsa.UserCodeError, "returned None"),
        ({"update": lambda theta: [1, 2]}, fedsa.UserCodeError, "dim = 1"),
        ({"update": lambda theta: theta + np.nan}, fedsa.DivergedError, "without bound"),
        ({"update": lambda theta, config: theta}, fedsa.InputError, "takes `config`"),
        ({"update": abs, "save": bytes}, fedsa.InputError, "go together"),
        ({"update": abs, "save": str, "restore": print}, fedsa.UserCodeError, "return bytes"),
        ({"operator": abs}, fedsa.InputError, "step.alpha"),
        ({}, fedsa.InputError, "no code"),
    ],
)
def test_a_mistake_in_code_is_named(entry, error, words):
    with pytest.raises(error, match=words):
        fedsa.simulate(spec(entry))


class Counter:
    """Code whose every update depends on its state, and that may be interrupted."""

    def __init__(self, interrupted_at=None):
        self.count, self.interrupted_at = 0, interrupted_at

    def update(self, theta, rng):
        self.count += 1
        if self.count == self.interrupted_at:
            signal.raise_signal(signal.SIGINT)
        return theta + self.count * rng.random()

    def entry(self):
        def restore(state):
            self.count = int(state)

        return {"update": self.update, "save": lambda: b"%d" % self.count, "restore": restore}


def test_ctrl_c_in_code_stops_a_run_that_resumes_only_under_the_same_version():
    def simulate(counter, **arguments):
        return fedsa.simulate(spec(counter.entry(), rounds=200), checkpoint_every=0, **arguments)

    with pytest.raises(KeyboardInterrupt):
        simulate(Counter(interrupted_at=150), out="out", code_version="1")
    assert fedsa.load("out").status == "interrupted"
    with pytest.raises(fedsa.InputError, match="another job"):
        simulate(Counter(), out="out", code_version="2")
    # Only a run that starts afresh would reach this interrupt.
    resumed = simulate(Counter(interrupted_at=1), out="out", code_version="1")
    assert (resumed.digest, resumed.exact) == (simulate(Counter()).digest, True)


@pytest.mark.parametrize("verb", ["simulate", "run"])
def test_a_folder_is_never_reused_for_unnamed_code(verb):
    getattr(fedsa, verb)(spec({"update": lambda theta: theta + 1}), out="out")
    with pytest.raises(fedsa.InputError, match="whether your code was the same"):
        getattr(fedsa, verb)(spec({"update": lambda theta: theta + 2}), out="out")
