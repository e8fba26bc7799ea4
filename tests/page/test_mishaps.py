"""The page loses no work, and passes nothing off as complete or current."""

import csv
import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.page.support import (
    ENDLESS,
    SMALL,
    TWO_STATES,
    button,
    copied,
    download,
    downloaded,
    drop,
    expect_figure,
    finished,
    pick,
    run,
    run_copied_call,
    start_endless,
    state_of,
    value_of,
)
from tests.support.server import running_server

MAP = "S.#\n..G"
PNG = b"\x89PNG\r\n\x1a\n" + b"[{" * 40
REWARDED = {"mdp": TWO_STATES | {"rewards": [0, 1]}, "quantities": ["coverage"]}
FIGURES = "**/v1/figure?*"


@pytest.fixture(autouse=True)
def undrawn(blank):
    """Drawing takes most of a test's time, so those that look at a figure unroute it."""
    blank.route(FIGURES, lambda route: route.abort())


def test_a_drawn_map_survives_a_switch_and_a_reload_and_travels_by_link_or_file(page, server):
    pick(page, "gridworld", map=MAP, horizon="3", epsilon="0.5")
    pick(page, "bandit")
    pick(page, "gridworld")
    expect(page.locator("#parameter-map")).to_have_value(MAP)
    button(page, "Run").click()
    finished(page)
    answer, saved = downloaded(page, "JSON"), download(page, "Save request")
    page.reload()
    expect(page.locator("#parameter-map")).to_have_value(MAP)
    finished(page)
    assert downloaded(page, "JSON") == answer

    link = copied(page, "Copy link")
    other = page.context.new_page()
    other.goto(link)
    for field, text in {"parameter-map": MAP, "horizon": "3", "epsilon": "0.5"}.items():
        expect(other.locator(f"#{field}")).to_have_value(text)
    again = server.http.post("/v1/analyze", content=saved.path().read_bytes()).json()
    assert again["mdp"] == json.loads(answer)["mdp"]
    assert again["settings"] == json.loads(answer)["settings"]


def test_a_typed_request_travels_by_link_and_survives_a_wrong_file(page):
    run(page, SMALL)
    finished(page)
    other = page.context.new_page()
    other.goto(page.url)
    box = other.get_by_label("Request, as JSON")
    expect(box).to_have_value(json.dumps(SMALL))
    drop(other, "photo.png", PNG)
    expect(other.locator("#error")).to_contain_text(".png")
    button(other, "Undo").click()
    expect(box).to_have_value(json.dumps(SMALL))
    drop(other, "package.json", b'{"name": "other"}')
    expect(box).to_have_value('{"name": "other"}')
    button(other, "Undo").click()
    expect(box).to_have_value(json.dumps(SMALL))


def test_back_from_the_reference_gives_the_same_form(page):
    typed = {"slip": "0.2", "horizon": "4", "epsilon": "0.3", "delta": "0.01"}
    page.get_by_label("Your request").check()
    page.get_by_label("Request, as JSON").fill(json.dumps(SMALL))
    page.get_by_label("Catalogue").check()
    pick(page, "double_chain", **typed)
    page.route("**/docs", lambda route: route.fulfill(body="", content_type="text/html"))
    page.get_by_text("API reference").click()
    page.wait_for_url("**/docs")
    page.go_back()
    for name, text in typed.items():
        expect(page.locator(f"#parameter-{name}, #{name}")).to_have_value(text)
    button(page, "Run").click()
    expect(page.locator("#summary")).to_contain_text(re.compile("slip = 0.2.*H = 4.*δ = 0.01"))


def test_a_run_is_picked_up_after_a_lost_connection(page, server):
    job = start_endless(page)
    page.context.set_offline(True)
    expect(page.locator("#phase")).to_contain_text("pick the job up again")
    page.context.set_offline(False)
    expect(page.locator("#phase")).to_contain_text("Solving")
    button(page, "Cancel").click()
    finished(page)
    assert state_of(server, job) == "cancelled"


def test_a_key_is_asked_for_in_view_and_a_run_outlives_a_restart(blank, tmp_path):
    settings = {"api_keys": "open-sesame", "data_dir": tmp_path, "workers": 1, "job_workers": 1}
    blank.set_viewport_size({"width": 1000, "height": 420})
    with running_server(**settings) as first:
        assert first.http.post("/v1/view", content="{}").status_code == 401
        blank.goto(first.url)
        key = blank.get_by_label("API key")
        key.fill("wrong")
        button(blank, "Run").click()
        expect(blank.locator("#error")).to_contain_text("refused that API key")
        expect(key).to_be_in_viewport()
        key.fill("open-sesame")
        start_endless(blank)
        expect(key).to_be_hidden()
    expect(blank.locator("#phase")).to_contain_text("pick the job up again")
    with running_server(**settings) as second:

        def to_its_new_port(route):
            route.fulfill(
                response=route.fetch(url=route.request.url.replace(first.url, second.url))
            )

        blank.route(f"{first.url}/**", to_its_new_port)
        expect(blank.locator("#phase")).to_contain_text("Solving")
        button(blank, "Cancel").click()
        expect(blank.locator("#alerts")).to_contain_text("Cancelled")
        run(blank, SMALL)
        expect(value_of(blank, "coverage")).to_have_text("5")
        call, answer = run_copied_call(blank, second.url, PHISTAR_API_KEY="open-sesame")
        assert answer["quantities"]["coverage"]["value"] == pytest.approx(5)
        stored = blank.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert "open-sesame" not in call + blank.url + blank.content() + stored
        blank.unroute_all(behavior="ignoreErrors")


def test_a_run_outlives_a_typo_a_link_and_leaving_and_undo_brings_the_map_back(page, server):
    job = start_endless(page)
    run(page, '{"mdp": ')
    expect(page.locator("#error")).to_contain_text("not valid")
    page.get_by_label("Catalogue").check()
    expect(page.locator("#error")).to_be_hidden()
    pick(page, "gridworld", map=MAP)
    page.goto(f"{server.url}/#request={quote(json.dumps(SMALL))}")
    expect(page.get_by_label("Request, as JSON")).to_have_value(json.dumps(SMALL))
    page.goto(f"{server.url}/healthz")
    page.go_back()
    button(page, "Undo").click()
    expect(page.locator("#parameter-map")).to_have_value(MAP)
    expect(page.locator("[data-quantity=pedel]")).to_be_visible()
    assert state_of(server, job) == "running"
    button(page, "Cancel").click()
    assert b"pedel,bounded" in downloaded(page, "CSV")


def test_a_duplicated_tab_leaves_the_first_ones_job_alone(page, server):
    job = start_endless(page)
    with page.expect_popup() as opened:
        page.evaluate("open(location.href)")  # which copies the tab's storage
    twin = opened.value
    expect(twin.locator("#phase")).to_contain_text("Solving")
    run(twin, SMALL)
    expect(value_of(twin, "coverage")).to_have_text("5")
    twin.close()
    assert state_of(server, job) == "running"
    button(page, "Cancel").click()
    finished(page)


def test_cancelling_while_the_server_is_away_keeps_the_brackets(page, server):
    job = start_endless(page)
    expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
    page.route("**/v1/jobs/**", lambda route: route.abort())
    expect(page.locator("#phase")).to_contain_text("pick the job up again")
    button(page, "Cancel").click()
    expect(page.locator("#phase")).to_contain_text("cancel the job when it is back")
    restarted = server.http.post(f"{job}/cancel").json() | {"result": None}
    page.route("**/v1/jobs/**", lambda route: route.fulfill(json=restarted))
    for _ in range(2):
        finished(page)
        expect(page.locator("#alerts")).to_contain_text("results so far")
        expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
        assert json.loads(downloaded(page, "JSON"))["coverage"]["lower"] > 0
        page.reload()


def test_a_sweep_goes_on_beside_a_simulation_and_says_that_it_was_cancelled(page):
    run(page, ENDLESS | {"quantities": "coverage", "mdp": ENDLESS["mdp"] | {"horizon": 60}})
    page.get_by_label("Values of ε").fill(" ".join(str(n / 1000) for n in range(1, 500)))
    button(page, "Sweep ε").click()
    expect(page.locator("#sweep-phase")).to_contain_text("Solving")
    button(page, "Simulate").click()
    expect(page.locator("#simulate-results")).to_be_visible()
    expect(page.locator("#sweep-progress")).to_be_visible()
    page.locator("#sweep-cancel").click()
    expect(page.locator("#sweep-alerts")).to_contain_text(re.compile("Cancelled.*were not run"))
    assert len(downloaded(page, "CSV", "#sweep").splitlines()) == 500


@pytest.mark.parametrize(
    ("entry", "field", "text", "words"),
    [
        ("bandit", "means", "0,1 0,5 0,9", "comma"),
        ("bandit", "means", "0.5, much", "“much”, which is not a number"),
        ("bandit", "epsilon", "0,1", "comma"),
        ("bandit", "delta", "2", "less than 1"),
        ("double_chain", "slip", "7", "from 0 to 1"),
    ],
)
def test_the_field_at_fault_is_marked(page, entry, field, text, words):
    pick(page, entry, **{field: text})
    button(page, "Run").click()
    expect(page.locator("#error")).to_contain_text(words)
    expect(page.locator("[aria-invalid]")).to_have_id(re.compile(f"{field}$"))
    expect(page.locator("[aria-invalid]")).to_be_focused()


def test_an_empty_field_shows_its_default_and_a_clear_list_is_read(page):
    pick(page, "gridworld", slip="")
    expect(page.locator("#parameter-slip")).to_have_attribute("placeholder", "0.05")
    pick(page, "bandit", means="0.5,0.25")
    button(page, "Run").click()
    expect(value_of(page, "min_policy_gap")).to_have_text("0.25")


def test_a_large_file_and_a_large_answers_policy_outlive_a_reload(page, tmp_path):
    file = tmp_path / "large.json"
    wide = {"horizon": 300, "transitions": [[[1]] * 999]}  # its answer is over 5 MB
    file.write_text("\ufeff" + json.dumps(SMALL | {"mdp": wide}) + " " * 300_000, "utf-8")
    page.locator("#file").set_input_files(file)
    expect(page.locator("#file-name")).to_have_text("large.json")
    page.wait_for_function("() => JSON.stringify(sessionStorage).length > 300000")
    page.reload()
    button(page, "Run").click()
    finished(page)
    page.reload()
    page.locator("#policy summary").click()
    expect(page.locator("#policy-table")).to_contain_text("of 999 rows")

    file.write_text(json.dumps(SMALL) + " " * 3_000_000)
    page.locator("#file").set_input_files(file)
    expect(page.locator("#undo")).to_be_visible()
    page.wait_for_function("() => JSON.stringify(sessionStorage).length < 300000")
    page.reload()
    expect(page.locator("#file-name")).to_contain_text("Open it again")


def test_simulating_gives_a_stopping_time_by_default_and_reasons_otherwise(page):
    run(page, {"mdp": {"catalog": "double_chain"}, "quantities": "coverage"})
    finished(page)
    page.unroute(FIGURES)
    button(page, "Simulate").click()
    expect(page.locator("#simulate-table")).to_contain_text("16 of 16")
    expect_figure(page, "The runs")
    runs = csv.DictReader(downloaded(page, "CSV", "#simulate").decode().splitlines())
    assert [run["stopped"] for run in runs] == ["True"] * 16

    page.get_by_label("algorithm", exact=True).select_option("bpi_ucrl")
    expect(page.get_by_label("known_transitions")).to_be_hidden()
    page.get_by_label("max_episodes").fill("3")
    page.get_by_label("bonus_scale").fill("0.5")
    button(page, "Simulate").click()
    for reason in ["had not stopped after 3 episodes", "0.5 times the paper's"]:
        expect(page.locator("#simulate-remarks")).to_contain_text(reason)


def test_a_sweep_over_epsilon_has_its_table_warnings_and_downloads(page):
    kept = {"target": "proportional", "exhaustive": True}
    run(page, REWARDED | kept)
    finished(page)
    page.get_by_label("Values of ε").fill("0.5, 0.1")
    page.unroute(FIGURES)
    with page.expect_request("**/v1/jobs") as sent:
        page.keyboard.press("Control+Enter")
    assert sent.value.post_data_json["sweep"]["request"].items() >= kept.items()
    expect(page.locator("#sweep-table tbody tr")).to_have_count(2)
    expect(page.locator("#sweep-results")).to_contain_text("lower-order term")
    expect(page.locator("#sweep-table .bold").first).to_be_visible()  # the smallest
    expect_figure(page, "Across the grid")
    assert download(page, "LaTeX", "#sweep").suggested_filename.endswith("over=epsilon.tex")


def test_the_top_says_that_time_ran_out_and_that_results_are_old(page):
    run(page, ENDLESS | {"time_limit": 0.2})
    expect(page.locator("#alerts")).to_contain_text("cut short")
    expect(page.locator("#alerts")).to_be_in_viewport()
    run(page, SMALL | {"epsilon": -1})
    expect(page.locator("#alerts")).to_contain_text("from an earlier request")
    run(page, SMALL)
    expect(value_of(page, "coverage")).to_have_text("5")
    expect(page.locator("#alerts")).to_be_hidden()
