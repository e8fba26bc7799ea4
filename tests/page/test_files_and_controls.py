"""The page opens what the command line opens, has a control for each option, and gives feedback."""

import io
import json
import re

import numpy as np
import pytest
import scipy.io
from playwright.sync_api import expect

from phistar.app.schema.analyze import AnalyzeOptions
from phistar.app.schema.simulate import SimulateOptions
from tests.page.conftest import CONTEXT
from tests.page.support import (
    SMALL,
    TWO_STATES,
    button,
    downloaded,
    drop,
    expect_figure,
    finished,
    pick,
    run,
    value_of,
)

FIGURES = "**/v1/figure?*"
THREE_ARMS = np.full((2, 3, 2), 0.5)  # at H = 2, coverage is 6


@pytest.fixture(autouse=True)
def undrawn(blank):
    blank.route(FIGURES, lambda route: route.abort())


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def test_each_kind_of_file_opens_and_its_horizon_is_asked_for(page):
    rows = "".join(f"{s},{a},{t},0.5\n" for s, a, t in np.ndindex(2, 3, 2))
    files = {
        "m.csv": f"state,action,next_state,prob\n{rows}".encode(),
        "m.npz": saved(lambda file: np.savez(file, transitions=THREE_ARMS)),
        "m.mat": saved(lambda file: scipy.io.savemat(file, {"P": THREE_ARMS.swapaxes(1, 2)})),
        "bare.json": json.dumps({"transitions": THREE_ARMS.tolist()}).encode(),
    }
    for name, content in files.items():
        drop(page, name, content)
        expect(page.locator("#file-name")).to_have_text(name)
        button(page, "Run").click()
        expect(page.locator("#horizon")).to_have_attribute("aria-invalid", "true")
        page.locator("#horizon").fill("2")
        page.locator("#request-form details").evaluate("(node) => (node.open = true)")
        page.locator("#quantities").fill("coverage")
        with page.expect_response("**/v1/jobs"):
            button(page, "Run").click()
        expect(page.locator("#alerts")).to_be_hidden()
        expect(value_of(page, "coverage")).to_have_text("6")


def test_a_dropped_log_is_assessed(page):
    steps = "".join(f"{n},0,{n % 2},{n % 2}\n" for n in range(400))
    page.get_by_label("A log", exact=True).check()
    drop(page, "log.csv", f"episode,state,action,reward\n{steps}".encode())
    expect(page.locator("#file-name")).to_have_text("log.csv")
    button(page, "Run").click()
    expect(page.locator("#states")).to_be_focused()
    declared = {"states": "1", "actions": "2", "horizon": "1", "reward_range": "0, 1"}
    for name, text in (declared | {"policies": '{"<b>mine": [1]}'}).items():
        page.locator(f"#{name}").fill(text)
    page.unroute(FIGURES)
    button(page, "Run").click()
    expect(page.locator("#table")).to_contain_text("value of <b>mine")
    expect(page.get_by_role("img", name="What the log proves")).to_be_visible()
    answer = json.loads(downloaded(page, "JSON"))
    assert (answer["episodes"], answer["recommended"]["policy"]) == (400, [[1]])
    assert b"optimal_value" in downloaded(page, "CSV")


def test_every_option_has_a_control_by_its_own_name(page):
    for prefix, options in {"": AnalyzeOptions, "simulate-": SimulateOptions}.items():
        for name in options.model_fields:
            expect(page.locator(f"label[for={prefix}{name}]")).to_have_text(re.compile(f"^{name}"))
    run(page, SMALL)
    finished(page)
    page.locator("#simulate-algorithm").select_option("rf_rl_explore")
    page.locator("#simulate-form summary").click()
    page.locator("#simulate-episodes_per_goal").fill("0")
    button(page, "Simulate").click()
    expect(page.locator("[aria-invalid]")).to_have_id("simulate-episodes_per_goal")


def test_this_mdp_is_compared_with_others(page):
    run(page, SMALL)
    page.locator("#compare").get_by_label("bandit", exact=True).check()
    button(page, "Compare").click()
    rows = page.locator("#compare-table tbody tr")
    expect(rows).to_have_text([re.compile("^your MDP.*5$"), re.compile("^bandit.*5$")])


def test_run_answers_at_once_and_a_figure_is_asked_for_again(page):
    held = []
    page.route("**/v1/validate", lambda route: held.append(route))
    run(page, SMALL)
    expect(page.locator("#phase")).to_have_text("Sending the request")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#figures")).to_contain_text("does not answer")
    page.unroute(FIGURES)
    expect_figure(page, "Chain of bounds")


def test_an_error_is_brought_into_view_and_goes_with_its_entry(page):
    run(page, json.dumps({"mdp": TWO_STATES}) + "\n" * 200 + "x" + "\n" * 200)
    expect(page.locator("#error")).to_contain_text("line 201")
    shown = page.locator("#request").evaluate(
        "(box) => [0, box.clientHeight].map((y) => (box.scrollTop + y) / box.scrollHeight)"
    )
    assert shown[0] < 0.5 < shown[1]
    page.get_by_label("Catalogue").check()
    pick(page, "gridworld", map="S.\n.x")
    button(page, "Run").click()
    expect(page.locator("#error")).to_contain_text("Row 2")
    pick(page, "bandit")
    expect(page.locator("#error")).to_be_hidden()


def test_the_references_example_of_verify_runs(browser, server):
    with browser.new_context(**CONTEXT) as context:
        page = context.new_page()
        page.goto(f"{server.url}/docs#/solving/verify")
        page.get_by_text("Try it out").click()
        button(page, "Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"passed": true')
