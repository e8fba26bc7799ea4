import codecs
import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from phistar.app.cli import main
from tests.support.requests import EXAMPLES, TWO_STATES, as_json
from tests.support.server import PHISTAR

EXAMPLE = str(EXAMPLES / "two_states.json")


@pytest.fixture
def run(capsys, monkeypatch):
    def command(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(list(map(str, words))), *capsys.readouterr()

    return command


def test_the_readme_example(run):
    code, out, err = run("analyze", EXAMPLES / "frozen_lake.json", "--json")
    found = json.loads(out)["quantities"]
    assert (code, err) == (0, "")
    assert found["coverage"]["value"] == pytest.approx(265_720, rel=2e-6)
    assert found["concentrability"]["value"] == pytest.approx(193.99286, rel=2e-6)


def test_the_table_from_standard_input_with_a_byte_order_mark(run):
    code, out, _ = run("analyze", "-", stdin=codecs.BOM_UTF8 + as_json({"mdp": TWO_STATES}))
    assert code == 0
    assert re.search(r"visit everything, φ\* +5 ", out)
    assert "needs rewards" in " ".join(out.split())


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        (["analyze"], b"", "--catalog"),
        (["analyze", "-"], b"\x89PNG" + b"[" * 99, "UTF-8"),
        (["analyze", EXAMPLE, "--epsilon", "0,1"], b"", "a point and no comma"),
        (["analyze", "absent.json"], b"", "Cannot read absent.json"),
        (["analyze", "-"], b'{"mdp": {"horizon": NaN}}', "no NaN"),
        (["analyze", "-"], b'{"mdp": {"horizon": 1}}', "exactly one of"),
        (["analyze", EXAMPLE, "--plot", "figure.doc"], b"", ".pdf"),
        (["analyze", EXAMPLE, "--server", "localhost"], b"", "http://"),
        (["verify", EXAMPLE, EXAMPLE], b"", "two_states.json: "),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(run, words, stdin, message):
    code, out, err = run(*words, stdin=stdin)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_table_with_its_options_as_flags(run, tmp_path):
    table = b"from,move,to,p,gain\nlow,up,high,1,1\nhigh,up,top,1,2\n"
    (tmp_path / "model.csv").write_bytes(table)
    flags = "--horizon 5 --terminal-states top --discount .5 --name action=move --name reward=gain "
    flags += "--epsilon 5e-2 --quantities coverage,optimal_value --json"
    for file in tmp_path / "model.csv", "-":
        code, out, _ = run("analyze", file, *flags.split(), stdin=table)
        result = json.loads(out)
        assert (code, result["settings"]["epsilon"]) == (0, 0.05)
        assert [each["value"] for each in result["quantities"].values()] == pytest.approx([1, 2])


def test_flags_make_a_request_or_replace_its_fields(run):
    flags = [
        "--parameter",
        "means=0.25,0.5",
        "--horizon",
        4,
        "--quantities",
        "optimal_value",
        "--json",
    ]
    request = as_json({"mdp": {"catalog": "bandit", "horizon": 9}, "quantities": ["moca"]})
    for source in ["--catalog", "bandit"], ["-"]:
        _, out, _ = run("analyze", *source, *flags, stdin=request)
        assert json.loads(out)["quantities"]["optimal_value"]["value"] == pytest.approx(2)


def test_running_out_of_time_prints_brackets_and_exits_with_3(run):
    request = {"mdp": {"catalog": "frozen_lake"}, "time_limit": 1e-6}
    code, out, _ = run("analyze", "-", stdin=as_json(request))
    assert code == 3
    assert "time_limit" in out


@pytest.mark.parametrize("figure", ["bounds", "visits"])
def test_plot(run, tmp_path, figure):
    code, _, _ = run("analyze", EXAMPLE, "--plot", tmp_path / "out.png", "--figure", figure)
    assert code == 0
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "numba", "pydantic"}),
        (["analyze", EXAMPLE], {"cvxpy", "fastapi", "httpx", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(words, unwanted):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([PHISTAR, *words], capture_output=True, env=environment, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "phistar.app.cli" in imported
    assert not imported & unwanted


def test_a_terminal_sees_progress_and_a_pipe_only_json():
    request = {"mdp": {"catalog": "four_rooms", "horizon": 200}, "time_limit": 1.5}
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [PHISTAR, "analyze", "-", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(terminal)
        process.stdin.write(as_json(request | {"quantities": ["pedel"], "exhaustive": True}))
        process.stdin.close()
        shown = b""
        with suppress(OSError):  # how a terminal says that the program has left
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert "pedel" in json.load(process.stdout)["quantities"]
    os.close(screen)
    assert b"\r1 s  0%  pedel in [" in shown


@pytest.mark.parametrize(
    "words",
    [
        "analyze in.json -o in.json",
        "analyze in.json --policy ./sub/../in.json",
        "analyze soft.json -o in.json",
        "analyze in.json --plot hard.pdf",
        "analyze in.json -o new.csv --policy dangling.csv",
        "analyze in.json --plot new.pdf --policy sub/../new.pdf",
        "simulate in.json --algorithm policy -o soft.json",
        "sweep in.json --grid epsilon=1,2 -o in.json",
        "sweep --mdp bandit --algorithm plan_and_check --guess in.json -o in.json",
        "sweep --mdp bandit --mdp mine=in.json --format csv -o hard.pdf",
        "sweep --mdp in.json -o new.pdf --json --plot new.pdf",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(run, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    (tmp_path / "in.json").write_bytes(request := as_json({"mdp": TWO_STATES}))
    (tmp_path / "soft.json").symlink_to("in.json")
    (tmp_path / "hard.pdf").hardlink_to("in.json")
    (tmp_path / "dangling.csv").symlink_to("new.csv")
    code, out, err = run(*words.split())
    assert (code, out) == (2, "")
    assert "would overwrite" in err
    assert (tmp_path / "in.json").read_bytes() == request
    assert not [*tmp_path.glob("new.*")]


@pytest.mark.parametrize(("stream", "mode"), [("stdin", "r"), ("stdout", "a")])
def test_no_output_overwrites_a_redirected_stream(tmp_path, monkeypatch, capsys, stream, mode):
    (file := tmp_path / "in.json").write_bytes(request := as_json({"mdp": TWO_STATES}))
    with file.open(mode) as opened, monkeypatch.context() as patch:
        patch.setattr(sys, stream, opened)
        assert main(["analyze", "-" if stream == "stdin" else EXAMPLE, "-o", str(file)]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert file.read_bytes() == request


def test_an_earlier_output_is_replaced_and_a_device_takes_any(run, tmp_path):
    (file := tmp_path / "out.csv").write_text("old")
    flags = "--quantities", "coverage", "-o", file, "--policy", os.devnull
    assert run("analyze", EXAMPLE, *flags)[0] == 0
    assert file.read_text().startswith("quantity,")
