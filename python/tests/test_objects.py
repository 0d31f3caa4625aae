"""Environments, arrays and frames give the answers of independent solvers."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedsa


def value_iteration(core, discount):
    states, actions = core.observation_space.n, core.action_space.n
    onward, reward = np.zeros((states, actions, states)), np.zeros((states, actions))
    for state, action in np.ndindex(states, actions):
        for probability, following, gain, terminal in core.P[state][action]:
            reward[state, action] += probability * gain
            onward[state, action, following] += probability * (not terminal)
    values, onward = np.zeros((states, actions)), sparse.csr_array(onward.reshape(-1, states))
    for _ in range(1000):
        values = reward + discount * (onward @ values.max(axis=1)).reshape(states, actions)
    return values


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi-v4"])
def test_a_toy_text_environment_gives_value_iterations_answer(name):
    env = gymnasium.make(name)
    agents = [{"name": "a", "count": 4, "mdp": env}]
    result = fedsa.simulate({"problem": {"kind": "q-learning", "discount": 0.95}, "agents": agents})
    optimal = value_iteration(env.unwrapped, 0.95)
    visited = ~np.isin(result.names, result.unvisited)
    exact = np.array([optimal[tuple(map(int, name.split("/")))] for name in result.names])[visited]
    assert relative_error(result.theta_star[visited], exact) < 1e-8
    assert relative_error(result.theta[visited], exact) < 0.03
    best = env.unwrapped.initial_state_distrib @ optimal.max(axis=1)
    assert result.agents[0]["optimal_return"] == pytest.approx(best, rel=1e-8)
    assert result.agents[0]["return"] == pytest.approx(best, rel=0.02)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (lambda: gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), abs), "TransformReward"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gymnasium.make("CartPole-v1"), "no table `P`"),
    ],
)
def test_an_environment_that_p_does_not_describe_is_refused(env, words):
    with pytest.raises(fedsa.InputError, match=words):
        fedsa.simulate({"problem": {"kind": "td", "discount": 0.9}, "agents": [{"name": "a", "mdp": env()}]})


def test_the_specs_start_takes_the_place_of_the_environments():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    spec = {"rounds": 1, "problem": {"kind": "q-learning", "discount": 0.5}, "agents": [{"name": "a", "mdp": lake}]}
    best = [fedsa.simulate(spec, set=own).agents[0]["optimal_return"] for own in ({}, {"problem.start": [14]})]
    assert best == pytest.approx([0.5**5, 1])


def test_toolbox_arrays_with_a_policy_a_start_and_features():
    rng = np.random.default_rng(0)
    moves, policy = rng.dirichlet(np.ones(5), (2, 5)), rng.dirichlet(np.ones(2), 5)
    by_move = rng.random((2, 5, 5))
    by_choice = (moves * by_move).sum(axis=2).T
    exact = np.linalg.solve(np.eye(5) - 0.9 * np.einsum("sa,ast->st", policy, moves), (policy * by_choice).sum(axis=1))
    compressed = [[sparse.csr_matrix(matrix) for matrix in matrices] for matrices in (moves, by_move)]
    problem = {"kind": "td", "discount": 0.9, "policy": policy, "start": np.eye(5)[2], "features": 2 * np.eye(5)}
    for mdp in [(moves, by_choice), (moves, by_move), tuple(compressed), {"P": moves.tolist(), "R": by_choice}]:
        found = fedsa.analyze({"problem": problem, "agents": [{"name": "a", "mdp": mdp}]})
        np.testing.assert_allclose(2 * found.theta_star, exact, rtol=1e-9)


def test_a_pandas_regression_gives_scikit_learns_answer():
    frame = load_diabetes(as_frame=True, scaled=False).frame
    inputs = frame.drop(columns="target")
    agents = [{"name": f"site-{site}", "data": rows} for site, rows in frame.groupby(frame["age"] // 30)]
    problem = {"kind": "least-squares", "target": "target", "l2": 0.1}
    result = fedsa.simulate({"tolerance": 1e-3, "problem": problem, "agents": agents})
    peer = make_pipeline(StandardScaler(), Ridge(alpha=0.1 * len(frame))).fit(inputs, frame["target"])
    coefficients = pd.Series(result.theta, result.names)[inputs.columns]
    assert relative_error(coefficients * peer[0].scale_, peer[1].coef_) < 0.01
    assert relative_error(result.predict(inputs)["prediction"], peer.predict(inputs)) < 1e-3


def test_arrays_of_inputs_and_classes_give_scikit_learns_probabilities():
    inputs, classes = load_iris(return_X_y=True)
    agents = [{"name": f"site-{site}", "data": (inputs[site::2], classes[site::2])} for site in range(2)]
    predicted = fedsa.simulate({"tolerance": 1e-3, "problem": {"kind": "logistic"}, "agents": agents}).predict(inputs)
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(inputs, classes)
    assert np.abs(predicted.filter(like="probability").to_numpy() - peer.predict_proba(inputs)).max() < 0.01
    assert predicted["prediction"].tolist() == peer.predict(inputs).tolist()


def test_a_frames_column_types_read_as_its_csv_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "count": pd.array([*range(39), None], dtype="Int64"),
            "flag": rng.random(40) < 0.5,
            "colour": pd.Categorical(rng.choice(["red", "blue", None], 40)),
            "size": np.where(rng.random(40) < 0.1, np.nan, rng.random(40)),
            "sold": rng.random(40) < 0.5,
        },
        index=pd.Index(range(100, 140), name="id"),
    )
    frame.to_csv("frame.csv", index=False)
    problem = {"kind": "logistic", "target": "sold", "categorical": ["colour"], "missing": "mean"}
    found, expected = (
        fedsa.simulate({"rounds": 20, "problem": problem, "agents": [{"name": "a", "data": data}]})
        for data in (frame, "frame.csv")
    )
    assert (found.names, found.digest) == (expected.names, expected.digest)
    predicted = found.predict(frame)
    assert predicted["prediction"].dtype == bool and predicted.index.equals(frame.index)
