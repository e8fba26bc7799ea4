"""The page in Chromium, against a real server."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.page.support import (
    ENDLESS,
    HOSTILE,
    SMALL,
    TWO_STATES,
    button,
    download,
    downloaded,
    expect_figure,
    finished,
    pick,
    run,
    run_copied_call,
    start_endless,
    state_of,
    value_of,
)
from tests.support.server import wait_for


def test_a_catalogue_entry_gives_its_table_figures_and_downloads(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.reload()
    page.get_by_label("MDP", exact=True).select_option("tree")
    page.get_by_label("depth").fill("3")
    page.get_by_label("actions", exact=True).fill("2")
    button(page, "Run").click()
    finished(page)

    expect(value_of(page, "coverage")).to_have_text("8")
    declared = server.http.get("/v1/quantities").json()
    expect(page.locator("[data-quantity]").first).to_have_attribute(
        "data-quantity", "optimal_value"
    )
    expect(page.locator("[data-quantity=minimax_bpi]")).to_be_hidden()
    page.get_by_text("worst-case formulas").click()
    expect(page.locator("[data-quantity=minimax_bpi]")).to_be_visible()
    row = page.locator("[data-quantity=coverage]")
    expect(row).to_contain_text(next(q["meaning"] for q in declared if q["name"] == "coverage"))
    expect(row.locator(".math sub").first).to_have_text("ρ")

    for title in ["Chain of bounds", "Where the exploration policy goes"]:
        expect_figure(page, title)
    expect(page.locator("#summary")).to_contain_text("depth = 3")
    expect(page.locator("#summary")).to_contain_text("target = uniform")
    name = download(page, "CSV").suggested_filename
    assert name.startswith("analysis_tree_depth=3_")
    assert name.endswith("_target=uniform.csv")

    coverage = json.loads(downloaded(page, "JSON"))["quantities"]["coverage"]
    rows = {
        row["quantity"]: row
        for row in csv.DictReader(downloaded(page, "CSV").decode().splitlines())
    }
    assert float(rows["coverage"]["upper"]) == coverage["upper"] == pytest.approx(8)
    page.get_by_label("Full table").first.check()
    assert rb"largest stage & $8$" in downloaded(page, "LaTeX")
    assert downloaded(page, "Chain of bounds, as PDF").startswith(b"%PDF")
    assert all(address.removeprefix("blob:").startswith(server.url) for address in addresses)


def test_every_entrys_fields_hold_its_defaults(page, server):
    for entry in server.http.get("/v1/catalog").json():
        page.get_by_label("MDP", exact=True).select_option(entry["name"])
        text = page.evaluate("import('./assets/form.js').then((form) => form.requestText())")
        given = {name: value for name, value in entry["parameters"].items() if value is not None}
        given = {name: value for name, value in given.items() if not isinstance(value, bool)}
        assert json.loads(text)["mdp"] == {"catalog": entry["name"], "parameters": given}


def test_progress_shows_brackets_and_cancel_keeps_them(page, server):
    job = start_endless(page)
    expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
    button(page, "Cancel").click()
    finished(page)
    expect(page.locator("#alerts")).to_contain_text("Cancelled. These are the results so far.")
    expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
    assert state_of(server, job) == "cancelled"


def test_a_job_is_cancelled_when_another_takes_its_place(page, server):
    job = start_endless(page)
    run(page, SMALL)
    finished(page)
    expect(page.locator("[data-quantity]")).to_have_count(1)
    wait_for(lambda: state_of(server, job) == "cancelled")


@pytest.mark.parametrize(
    "text",
    [
        '{"mdp": {"horizon": NaN}}',
        '{"mdp": {"catalog": "bandit"}, "epsilon": 1, "epsilon": 2}',
        '{"mdp": {"horizon": 2, "transitions": [[[0.5]]]}}',
        '{"<b>bold</b>": 1}',
        "[]",
    ],
)
def test_errors_are_the_servers_words(page, server, text):
    run(page, text)
    detail = server.http.post("/v1/analyze", content=text).json()["detail"]
    expect(page.locator("#error")).to_have_text(detail)
    expect(page.locator("#progress")).to_be_hidden()


def test_a_lost_server_is_reported(page):
    page.context.set_offline(True)
    button(page, "Run").click()
    expect(page.locator("#error")).to_contain_text("The server does not answer")


def test_a_chosen_sweep_and_a_pasted_simulation_run(page, tmp_path):
    sweep = {"request": SMALL, "grid": {"mdp.horizon": [1, 2, 3]}}
    (tmp_path / "sweep.json").write_text(json.dumps({"sweep": sweep}))
    page.get_by_label("Your request").check()
    with page.expect_file_chooser() as chooser:
        button(page, "Open a file").click()
    chooser.value.set_files(tmp_path / "sweep.json")
    expect(page.locator("#file-name")).to_have_text("sweep.json")
    button(page, "Run").click()
    expect(page.locator(".rows tbody tr")).to_have_count(3)
    expect_figure(page, "Across the grid")
    assert len(downloaded(page, "CSV").splitlines()) == 4

    simulation = {"mdp": TWO_STATES, "algorithm": "policy", "runs": 4, "seed": 2**62 + 1}
    page.evaluate("(text) => navigator.clipboard.writeText(text)", json.dumps(simulation))
    page.locator("h1").click()
    page.keyboard.press("ControlOrMeta+V")
    page.keyboard.press("Enter")
    expect(page.locator("#table details .rows tbody tr")).to_have_count(4)
    expect_figure(page, "The runs")
    assert run_copied_call(page)[1]["seed"] == simulation["seed"]
    assert json.loads(downloaded(page, "JSON"))["seed"] == simulation["seed"]


def test_hostile_names_stay_text_on_the_page_and_in_the_curl_call(page):
    run(page, json.dumps(SMALL | {"mdp": TWO_STATES | {"states": HOSTILE}}, indent="\t"))
    finished(page)
    page.locator("#policy summary").click()
    expect(page.locator("#policy-table")).to_contain_text(HOSTILE[0])
    expect(page.locator(".table img")).to_have_count(0)
    expect_figure(page, "Where the exploration policy goes")
    _, answer = run_copied_call(page)
    assert answer["mdp"]["state_names"] == HOSTILE


def test_the_keyboard_is_enough(page):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#entry")
    page.keyboard.type("bandit")
    tab_to("#parameter-arms")
    page.keyboard.type("7")
    page.keyboard.press("Enter")
    finished(page)
    expect(value_of(page, "coverage")).to_have_text("7")
    expect(page.locator("#title")).to_be_focused()
    tab_to("[data-format=csv]")
    with page.expect_download():
        page.keyboard.press("Enter")

    page.get_by_label("Catalogue").focus()
    page.keyboard.press("ArrowRight")
    tab_to("#request")
    page.keyboard.insert_text(json.dumps(ENDLESS))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#phase")).to_contain_text("Solving")
    page.keyboard.press("Escape")
    expect(page.locator("#alerts")).to_contain_text("Cancelled")


def test_escape_cancels_a_request_that_the_server_has_not_accepted_yet(page):
    held = []
    page.route("**/v1/jobs", lambda route: held.append(route))
    run(page, ENDLESS)
    while not held:
        page.wait_for_timeout(20)
    page.keyboard.press("Escape")
    held[0].continue_()
    expect(page.locator("#alerts")).to_contain_text("Cancelled")


def test_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 340, "height": 640})
    run(page, {"mdp": TWO_STATES | {"states": ["n" * 90, "m"], "rewards": [0, 1]}})
    finished(page)
    expect(page.locator("#title")).to_be_in_viewport()
    expect_figure(page, "Chain of bounds")
    page.locator("[data-quantity=coverage] summary").click()
    for part in ["html", "#table"]:
        assert page.locator(part).evaluate("(node) => node.scrollWidth <= node.clientWidth")


def test_the_page_shows_the_servers_digits(page):
    request = {"mdp": {"catalog": "bandit"}, "quantities": ["coverage_episodes_lower"]}
    run(page, request)
    expect(value_of(page, "coverage_episodes_lower")).to_have_text("4.75")
    run(
        page,
        request | {"mdp": {"catalog": "bandit", "parameters": {"arms": 7}}, "delta": 0.03333333},
    )
    expect(value_of(page, "coverage_episodes_lower")).to_have_text("6.766666")
    finished(page)
    page.locator("#digits").select_option("3")
    expect(value_of(page, "coverage_episodes_lower")).to_have_text("6.76")
    assert b"$6.76$" in downloaded(page, "LaTeX")


def test_the_policy_is_looked_up_and_downloaded(page):
    run(page, SMALL | {"mdp": TWO_STATES | {"states": ["home", "away"], "actions": ["stay", "go"]}})
    page.locator("#policy summary").click()
    rows = page.locator("#policy-table tbody tr")
    expect(rows).to_have_text([re.compile("0homestay"), re.compile("0homego")])
    page.get_by_label("Stage", exact=True).fill("2")
    page.get_by_label("State", exact=True).fill("away")
    button(page, "Look up").click()
    expect(rows).to_have_text([re.compile("2awaystay"), re.compile("2awaygo")])
    lines = downloaded(page, "Download the policy").decode().splitlines()
    assert (lines[0], len(lines)) == ("stage,state,action,probability", 11)


def test_a_lower_bound_leads_the_page_with_its_explanation(page):
    run(page, {"mdp": {"catalog": "bandit"}, "quantities": ["noisy_bpi_lower_bound"]})
    finished(page)
    bound = json.loads(downloaded(page, "JSON"))["quantities"]["noisy_bpi_lower_bound"]
    expect(page.locator("#headlines")).to_contain_text("finds an ε-optimal policy")
    expect(page.locator(".explanation")).to_have_text(bound["explanation"])
    page.get_by_role("button", name="Why").click()
    expect(page.locator(".explanation").first).to_be_in_viewport()


def test_a_map_does_not_wrap_and_the_notation_is_there(page):
    pick(page, "gridworld", map="S" + "." * 90 + "G")
    assert page.locator("#parameter-map").evaluate("(box) => box.scrollWidth > box.clientWidth")
    page.locator("#notation summary").click()
    expect(page.locator("#notation")).to_contain_text("Reachability")


def test_the_page_works_under_a_path_prefix(blank, server):
    def proxy(route):
        assert route.request.url.startswith(f"{server.url}/user/a/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/user/a/", "/")))

    blank.route(f"{server.url}/**", proxy)
    blank.goto(f"{server.url}/user/a/")
    run(blank, SMALL)
    expect_figure(blank, "Chain of bounds")
    expect_figure(blank, "Where the exploration policy goes")
    expect(blank.get_by_text("API reference")).to_have_js_property("pathname", "/user/a/docs")
    blank.unroute_all(behavior="ignoreErrors")
