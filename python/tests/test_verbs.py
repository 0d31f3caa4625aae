"""The verbs give the command line's results and messages."""

import io
import json
import multiprocessing
import pickle
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fedsa


def in_memory(folder, read):
    """A spec as a dict, with each of its files read into an object."""
    spec = tomllib.loads((folder / "spec.toml").read_text())
    for section in (spec["problem"], *spec["agents"]):
        for key, value in section.items():
            if isinstance(value, str) and value.endswith(".csv"):
                section[key] = read(folder / value)
    return spec


def with_pandas(path):
    """Polars parses floats exactly, which not every release of pandas does."""
    return pd.DataFrame(pl.read_csv(path).to_dict(as_series=False))


READERS = {
    "pandas": with_pandas,
    "polars": pl.read_csv,
    "columns": lambda path: with_pandas(path).to_dict("list"),
    "records": lambda path: with_pandas(path).to_records(index=False),
    "path": lambda path: path,
}


@pytest.mark.parametrize("name", ["frozenlake-td", "diabetes-sites", "machine-logs"])
def test_every_form_of_a_spec_has_the_command_lines_bits(name, root, cli):
    folder, short = root / "examples" / name, {"rounds": 30}
    expected = cli("simulate", folder, "--set", "rounds=30")
    specs = [folder, str(folder / "spec.toml"), *(in_memory(folder, read) for read in READERS.values())]
    for result in [*(fedsa.simulate(spec, set=short) for spec in specs), fedsa.run(specs[2], set=short)]:
        assert (result.theta.tolist(), result.names) == (expected["theta"], expected["names"])


def test_a_result_has_the_fields_of_result_json(root, tmp_path):
    result = fedsa.simulate(root / "examples/frozenlake-td", set={"rounds": 40, "method": "newton"}, out="out")
    for field, value in json.loads((tmp_path / "out/result.json").read_text()).items():
        own = getattr(result, field)
        assert (own.tolist() if isinstance(own, np.ndarray) else own) == value, field
        assert field in fedsa.Result.__annotations__ or field == "names"
    pd.testing.assert_frame_equal(result.history, with_pandas("out/history.csv"))
    assert result.interval.shape == (len(result.theta), 2)


def test_nothing_is_written_without_out_and_the_spec_is_left_alone(garnets, tmp_path):
    before = json.dumps(garnets)
    assert fedsa.simulate(garnets).folder is None
    assert (list(tmp_path.iterdir()), json.dumps(garnets)) == ([], before)


def test_a_finished_job_is_reprinted_and_still_predicts(garnets, caplog):
    first, again = fedsa.simulate(garnets, out="out"), fedsa.simulate(garnets, out="out")
    assert "already ended" in caplog.text
    for result in (again, fedsa.load("out"), pickle.loads(pickle.dumps(first))):
        assert result.predict([3, 1]).to_dict("list") == {"state": [3, 1], "value": first.theta[[3, 1]].tolist()}


def test_predictions_are_the_command_lines(root, command):
    folder = root / "tests/reference/breast-cancer-logistic"
    result, rows = fedsa.simulate(folder, set={"rounds": 20}, out="out"), folder / "site-0.csv"
    expected = with_pandas(io.BytesIO(subprocess.check_output([command, "predict", "out", rows])))
    for given in (rows, with_pandas(rows), pl.read_csv(rows)):
        pd.testing.assert_frame_equal(result.predict(given), expected, check_exact=True)


def test_a_notebook_shows_the_report_and_names_stay_text(garnets):
    garnets["agents"][0]["name"] = '"><img src=x>'
    page = fedsa.simulate(garnets)._repr_html_()
    assert page.startswith("<iframe sandbox srcdoc=") and "&lt;svg" in page
    assert (page.count("<"), page.count('"')) == (2, 4)


def test_analyze_is_the_command_lines(root, cli):
    folder = root / "examples/frozenlake-td"
    found, expected = fedsa.analyze(in_memory(folder, with_pandas)), cli("analyze", folder)
    assert (found.theta_star.tolist(), found.mu) == (expected["theta_star"], expected["mu"])


def test_a_sweeps_cells_are_simulations(root):
    spec = in_memory(root / "examples/frozenlake-td", with_pandas) | {"rounds": 20, "seed": 0}
    sweep = fedsa.sweep(spec, {"local_steps": np.array([5, 10]), "method": ["corrected"]}, seeds=2)
    last = {"local_steps": 10, "method": "corrected", "seed": 1}
    assert (len(sweep.cells), len(sweep.settings)) == (4, 2)
    assert sweep.cells["digest"].iloc[-1] == fedsa.simulate(spec | last).digest


def test_errors_have_the_command_lines_messages(root, cli):
    with pytest.raises(fedsa.InputError) as refused:
        fedsa.simulate(root / "examples/frozenlake-td", set={"ronuds": 3})
    assert str(refused.value) == cli("simulate", root / "examples/frozenlake-td", "--set", "ronuds=3")["message"]
    with pytest.raises(fedsa.DivergedError) as diverged:
        fedsa.simulate(root / "tests/reference/baird-diverges")
    assert str(diverged.value) == cli("simulate", root / "tests/reference/baird-diverges")["message"]
    assert diverged.value.result.status == "diverged"


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        ({"tolerance": float("nan")}, {}, "tolerance: nan is not a finite number"),
        ({"initial": np.full(2000, np.nan)}, {}, "not finite"),
        ({"seed": object()}, {}, "seed: a object cannot stand here"),
        ({"agents": [{"name": "a", "mdp": 3}]}, {}, "is no table"),
        ({"agents": [{"name": "a", "mdp": (np.ones((2, 3, 2)), np.ones(3))}]}, {}, r"\(A, S, S\)"),
        ({"agents": [{"name": "a", "log": {"state": [0, 1], "action": [0]}}]}, {}, "not as long"),
        ({"agents": [{"name": "a", "log": pd.DataFrame()}]}, {}, "log of a"),
        ({}, {"threads": 0}, "above 0"),
        ({}, {"save_iterates": 1}, "give `out`"),
    ],
)
def test_bad_input_is_refused_with_its_cause(garnets, change, arguments, words):
    with pytest.raises(fedsa.InputError, match=words):
        fedsa.simulate(garnets | change, **arguments)


def test_the_command_starts_its_own_agents(root, cli):
    arguments = (root / "examples/frozenlake-td", "--set", "rounds=20", "--out")
    assert cli("run", *arguments, "a")["theta"] == cli("simulate", *arguments, "b")["theta"]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
def test_a_forked_process_can_simulate_too(root):
    spec = in_memory(root / "examples/diabetes-sites", with_pandas) | {"rounds": 10}
    here = fedsa.simulate(spec)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fedsa.simulate, (spec,)).get(timeout=120).digest == here.digest


def long_digest():
    agents = [{"name": "a", "update": lambda theta: theta + 1}]
    return fedsa.simulate({"rounds": 2, "problem": {"kind": "custom", "dim": 100_000}, "agents": agents}).digest


def test_a_forked_child_can_average_a_long_theta():
    here = long_digest()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(long_digest).get(timeout=120) == here


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="no huge pages here")
def test_importing_leaves_huge_pages_to_the_rest_of_the_process():
    assert "THP_enabled:\t1" in Path("/proc/self/status").read_text()
