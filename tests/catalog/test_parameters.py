import json
import tracemalloc

import numpy as np
import pytest

from phistar import MDP
from phistar.app.cli import main
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.catalog import CATALOG, catalog_table
from phistar.solvers.mdp.limits import Limits

PARAMETERS = [(name, key) for name, entry in CATALOG.items() for key in entry.parameters]


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("riverswim", {}, "Did you mean 'river_swim'"),
        ("garnet", {"state": 3}, "Did you mean 'states'"),
        ("double_chain", {"L": 3}, "length, slip"),
        ("double_chain", {"horizon": 3}, "beside `catalog`"),
        ("double_chain", {"length": 2.5}, "length must be a whole number, at least 2, not 2.5"),
        ("double_chain", {"slip": 10}, "slip must be a number from 0 to 1, not 10"),
        ("deep_sea", {"windy": "false"}, "true or false"),
        ("river_swim", {"banks": "other"}, "one of same, osband"),
        ("garnet", {"states": 2}, r"branching \(3\) cannot exceed"),
        ("bandit", {"arms": 3, "means": [1, 2]}, "arms = 3 but 2 means"),
        ("gridworld", {"size": 3, "map": "SG"}, "not both"),
        ("gridworld", {"map": "S . G"}, "Row 1 of the map has ' ' in column 2"),
        ("gridworld", {"map": ["S..", ".G"]}, "Row 2 of the map has 2 cells"),
        ("gridworld", {"map": ""}, "no start"),
        ("frozen_lake", {"map": "5x5"}, "4x4, 8x8"),
        ("minimax_hard", {"leaf": 4}, "leaf must be 0 to 3"),
    ],
)
def test_a_bad_parameter_is_named(name, parameters, words):
    with pytest.raises(InputError, match=words):
        catalog_table(name, parameters)


def test_the_minimax_family_needs_a_paid_stage():
    with pytest.raises(InputError, match="horizon must be at least 5"):
        catalog_table("minimax_hard", horizon=4)


@pytest.mark.parametrize(("name", "key"), PARAMETERS)
def test_any_value_gives_an_mdp_or_an_input_error_in_little_memory(name, key):
    values = [0, 1, 2, 0.5, -1, 10**9, 10**400, 1e300, float("nan"), True, "", "S", [], [[1]], {}]
    tables = []
    tracemalloc.start()
    for value in values:
        try:
            tables.append(catalog_table(name, {key: value}))
        except InputError as error:
            assert len(str(error)) < 400
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert all(MDP.from_table(table).live_triples > 0 for table in tables)


@pytest.mark.parametrize("name", CATALOG)
def test_the_callers_limits_apply(name):
    with pytest.raises(LimitError, match="more than 4 transition probabilities"):
        catalog_table(name, limits=Limits(transitions=4))


@pytest.mark.parametrize(
    "text",
    ["S.#\n..G", "S.#\r\n..G\r\n", "\n    S.#\n    ..G\n  ", ("S.#", "..G "), ["SF#", "FFG"]],
)
def test_maps_may_be_written_in_the_usual_ways(text):
    table, clean = (catalog_table("gridworld", {"map": rows}) for rows in (text, ["S.#", "..G"]))
    assert table.horizon == clean.horizon == 5
    assert table.next_state.tolist() == clean.next_state.tolist()


def test_numpy_values_and_whole_floats_are_accepted():
    assert catalog_table("garnet", {"states": np.int32(7), "actions": 2.0}).state.size == 14
    assert catalog_table("bandit", {"means": np.array([0.5, 2])}).reward.tolist() == [0.5, 2]


def test_the_command_lists_describes_and_writes_a_request(capfd, tmp_path):
    assert main(["catalog", "--json"]) == 0
    assert [entry["name"] for entry in json.loads(capfd.readouterr().out)] == list(CATALOG)
    assert main(["catalog"]) == 0
    assert "moca_vs_principle" in capfd.readouterr().out
    assert main(["catalog", "garnet"]) == 0
    assert "Archibald" in capfd.readouterr().out
    assert main(["catalog", "bandit", "--json"]) == 0
    (tmp_path / "request.json").write_text(capfd.readouterr().out)
    assert main(["analyze", str(tmp_path / "request.json"), "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["quantities"]["coverage"]["value"] == pytest.approx(5)
