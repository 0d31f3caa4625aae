"""Environments that are stepped."""

import pickle
import runpy

import gymnasium
import numpy as np
import pytest

import fedsa


def spec(env, rounds=100, count=2, **problem):
    problem = {"kind": "q-learning", "discount": 0.9, **problem}
    return {"rounds": rounds, "problem": problem, "agents": [{"name": "a", "count": count, "env": env}]}


def test_one_policy_drives_four_mountain_cars_to_the_goal(root):
    example = runpy.run_path(root / "python/examples/mountain_cars.py")
    result = example["train"]()
    for gravity in example["GRAVITY"].values():
        assert all(example["steps_to_goal"](result, example["car"](gravity), seed) for seed in range(5))
    assert [agent["terminated"] for agent in result.agents] == [1, 1, 1, 1]


def test_a_stepped_lake_has_the_values_of_its_table_whatever_its_time_limit():
    def lake():
        return gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=12)

    live = fedsa.simulate(spec(lake, rounds=300, epsilon=0.8))
    exact = fedsa.analyze(spec(None) | {"agents": [{"name": "a", "mdp": lake()}]})
    assert live.names == exact.names and live.theta_star is None and not live.exact
    np.testing.assert_allclose(live.theta, exact.theta_star, atol=0.03)
    assert (live.agents[0]["episode_reward"], live.agents[0]["episode_length"]) == (1, 6)
    assert live.act(14) == 2 and live.act(15) is None


def test_td_evaluates_a_policy_given_as_a_table_or_as_a_function():
    actions = np.array([1, 2, 1, 0, 1, 0, 1, 0, 2, 1, 1, 0, 0, 2, 2, 0])
    for policy in (actions, lambda state: int(actions[state])):
        result = fedsa.simulate(
            spec(lambda: gymnasium.make("FrozenLake-v1", is_slippery=False), kind="td", policy=policy)
        )
        assert result.predict([0])["value"][0] == pytest.approx(0.9**5, abs=1e-3)


def test_tuples_of_discrete_observations_are_states():
    result = fedsa.simulate(spec("Blackjack-v1", rounds=150, discount=1))
    assert (result.act((20, 10, 0)), result.act((11, 10, 0))) == (0, 1)


def test_unbounded_observations_are_learned_from_and_predicted_for():
    result = fedsa.simulate(spec("CartPole-v1", rounds=200, discount=0.98))
    assert result.agents[0]["episode_length"] > 100
    leaning = np.array([[0, 0, -0.1, -1], [0, 0, 0.1, 1]])
    assert result.predict(leaning)["action"].tolist() == [0, 1]


def test_the_seed_fixes_the_bits_in_one_process_and_over_the_network():
    cars = spec("MountainCar-v0", rounds=5)
    assert fedsa.simulate(cars).digest == fedsa.run(cars).digest != fedsa.simulate(cars | {"seed": 1}).digest


def test_hooks_make_a_live_run_exact():
    env = gymnasium.make("FrozenLake-v1")
    entry = {"name": "a", "env": env, "save": lambda: pickle.dumps(env.unwrapped.np_random), "restore": print}
    assert fedsa.simulate(spec(None, rounds=2) | {"agents": [entry]}).exact


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lambda: spec("Pendulum-v1"), "make them Discrete"),
        (lambda: spec("MountainCart-v0"), "MountainCar"),
        (lambda: spec(gymnasium.make("MountainCar-v0")), "would step one environment"),
        (lambda: spec("FrozenLake-v1", features={"fourier": 3}), "for a Box"),
        (lambda: spec("FrozenLake-v1", policy={"state": [0], "action": [2], "probability": [1]}), "reached state"),
        (
            lambda: spec(None) | {"agents": [{"name": "a", "env": "CartPole-v1"}, {"name": "b", "env": "Taxi-v4"}]},
            "Box",
        ),
    ],
)
def test_an_unfit_environment_is_refused(given, words):
    with pytest.raises(fedsa.FedsaError, match=words):
        fedsa.simulate(given())
