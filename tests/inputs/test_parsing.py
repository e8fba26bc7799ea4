import codecs

import pytest

from phistar import InputError
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import load_json, parse
from phistar.solvers.errors import LimitError
from tests.support.requests import TWO_STATES, as_json


def message_for(body):
    with pytest.raises(InputError) as refusal:
        parse(AnalyzeRequest, body)
    assert len(str(refusal.value)) < 1200
    return str(refusal.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"mdp": {"rewards":\n [[0, NaN]]}}', ["line 2, column 7", "in rewards", "no NaN"]),
        (b'{"mdp": {"rewards": [-Infinity]}}', ["no Infinity", "available"]),
        (b'{"mdp": {"rewards": [Infinity]}}', ["no Infinity"]),
        (b'{"epsilon": nan}', ["no NaN"]),
        (b'{"epsilon": -1e999}', ["epsilon is -Infinity", "finite"]),
        (b'{"epsilon": 1' + b"0" * 400 + b"}", ["beyond floating point"]),
        (b'{"epsilon": .1}', ["0.5"]),
        (b'{"epsilon": 1/3}', ["0.5"]),
        (b'{"epsilon": 1.}', ["0.5"]),
        (b"{'mdp': {}}", ["json.dumps"]),
        (b'{"exhaustive": True}', ["json.dumps"]),
        (b'{"mdp": {} // why\n}', ["comments"]),
        (b'```json\n{"mdp": {}}\n```', ["Markdown"]),
        (b'{"mdp": {},}', ["railing comma"]),
        (b'{"mdp": {"horizon": 3', ["line 1", "end of data"]),
        ("{“mdp”: 1}".encode(), ["straight"]),
        ('{"mdp": {}}'.encode("utf-16"), ["UTF-8"]),
        ('{"mdp": {"states": ["é"]}}'.encode("latin-1"), ["UTF-8"]),
        (b" \n", ["empty"]),
        (b'"' + b'\\"' * 200_000, ["not valid"]),
        (b"[]", ["The request is a list", "JSON object"]),
        (b"{}", ["mdp is required"]),
        (b'{"mdp": 3}', ["mdp is 3", "JSON object"]),
        (b'{"mdp": {}, "epsilon": 0.1, "epsilon": 0.2}', ["'epsilon' twice"]),
        (b'{"mdp": {"gymnasium": {"0": {}, "\\u0030": {}}}}', ["'0' twice"]),
        (b'{"mdp": {}, "' + b"x" * 100_000 + b'": 1}', ["Unknown field", "Known: quantities"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_json(body, words):
    message = message_for(body)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"epsilon": True}, "epsilon is true, but must be a valid number"),
        ({"epsilon": "0.1"}, "epsilon is '0.1', but must be a valid number, not text"),
        ({"epsilon": 0}, "greater than 0"),
        ({"delta": 1}, "delta is 1, but must be less than 1"),
        ({"time_limit": None}, "time_limit is null"),
        ({"exhaustive": 1}, "exhaustive is 1"),
        ({"solver": "gurobi"}, "'auto', 'highs' or 'cvxpy'"),
        ({"Epsilon": 0.1}, "Did you mean 'epsilon'"),
        ({"behaviour_policy": None}, "Did you mean 'behavior_policy'"),
        ({"horizon": 3}, "Move it inside mdp"),
        ({"quantities": []}, "at least 1"),
        ({"quantities": ["coverage", "mocca"]}, "quantities[1]: Unknown quantity 'mocca'. Did"),
        ({"quantities": list(range(100_000))}, "quantities[0] is 0"),
        ({"include": ["certificate"]}, "Did you mean 'certificates'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options(fields, words):
    assert words in message_for(as_json({"mdp": TWO_STATES} | fields))


def test_each_wrong_option_is_named():
    message = message_for(as_json({"mdp": TWO_STATES, "epsilon": 0, "sigma": 0}))
    assert "epsilon is 0" in message
    assert "sigma is 0" in message


def test_a_byte_order_mark_is_skipped():
    assert load_json(codecs.BOM_UTF8 + b'{"a": 1}\r\n') == {"a": 1}


def test_brackets_colons_and_quotes_in_names_are_no_structure():
    document = {
        "states": [f'[{i}, {i + 1}): "x" \\' + "\n\x01"[i % 2] * (i % 3) for i in range(50)],
        "rows": [{"a": 1}],
    }
    assert load_json(as_json(document)) == document


@pytest.mark.parametrize("depth", [202, 256, 1_000_000])
def test_nesting_has_a_limit(depth):
    assert load_json(b"[" * 200 + b"]" * 200)
    with pytest.raises(LimitError, match="nested"):
        load_json(b"[" * depth + b"]" * depth)


def test_one_name_stands_for_a_list_and_repeats_count_once():
    fields = {"mdp": TWO_STATES, "quantities": "moca", "include": ["gaps", "gaps"]}
    request = parse(AnalyzeRequest, as_json(fields))
    assert (request.quantities, request.include) == (["moca"], ["gaps"])
