"""The page in Chromium, against a real server."""

import csv
import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.server import running_server, wait_for

TWO_STATES = {"horizon": 3, "transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]}
SMALL = {"mdp": TWO_STATES, "quantities": ["coverage"]}
ENDLESS = {
    "mdp": {"catalog": "garnet", "parameters": {"states": 60}, "horizon": 20},
    "exhaustive": True,
    "time_limit": 600,
}
HOSTILE = ["<img src=x onerror=alert(1)>", "'; $(exit 3) `exit 3` $\\bad{$\nJSON\n"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def value_of(page, quantity):
    return page.locator(f"[data-quantity={quantity}] .value .number").first


def run(page, request):
    page.get_by_label("Your request").check()
    page.get_by_label("Request, as JSON").fill(
        request if isinstance(request, str) else json.dumps(request)
    )
    button(page, "Run").click()


def finished(page):
    expect(page.locator("#downloads")).to_be_visible()
    expect(page.locator("#progress")).to_be_hidden()


def expect_figure(page, title):
    picture = page.get_by_role("img", name=title)
    expect(picture).to_have_js_property("naturalWidth", 975)


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_bytes()


def run_copied_call(page, **variables):
    button(page, "Copy curl").click()
    expect(button(page, "Copied")).to_be_visible()
    call = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"no_proxy": "127.0.0.1"} | variables
    output = subprocess.run(["sh", "-c", call], env=environment, capture_output=True, check=True)
    return call, json.loads(output.stdout)


def test_a_catalogue_entry_gives_its_table_figures_and_downloads(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.reload()
    page.get_by_label("MDP", exact=True).select_option("tree")
    page.get_by_label("depth").fill("3")
    page.get_by_label("actions").fill("2")
    button(page, "Run").click()
    finished(page)

    expect(value_of(page, "coverage")).to_have_text("8")
    declared = server.http.get("/v1/quantities").json()
    expect(page.locator("[data-quantity]")).to_have_count(len(declared))
    row = page.locator("[data-quantity=coverage]")
    expect(row).to_contain_text(next(q["meaning"] for q in declared if q["name"] == "coverage"))
    expect(row.locator(".math sub").first).to_have_text("ρ")

    button(page, "Sweep ε").click()
    expect_figure(page, "MOCA, PEDEL and PRINCIPLE")
    page.get_by_label("Algorithm").select_option("policy")
    button(page, "Simulate").click()
    for title in ["Chain of bounds", "Where the exploration policy goes", "Measured stopping"]:
        expect_figure(page, title)

    coverage = json.loads(downloaded(page, "JSON"))["quantities"]["coverage"]
    rows = {
        row["quantity"]: row
        for row in csv.DictReader(downloaded(page, "CSV").decode().splitlines())
    }
    assert float(rows["coverage"]["upper"]) == coverage["upper"] == pytest.approx(8)
    assert rb"largest stage & $8$" in downloaded(page, "LaTeX")
    assert downloaded(page, "Chain of bounds, as PDF").startswith(b"%PDF")
    assert all(address.removeprefix("blob:").startswith(server.url) for address in addresses)


def test_every_entrys_fields_hold_its_defaults(page, server):
    for entry in server.http.get("/v1/catalog").json():
        page.get_by_label("MDP", exact=True).select_option(entry["name"])
        text = page.evaluate("import('./assets/form.js').then((form) => form.requestText())")
        given = {name: value for name, value in entry["parameters"].items() if value is not None}
        assert json.loads(text)["mdp"] == {"catalog": entry["name"], "parameters": given}


def test_progress_shows_brackets_and_cancel_keeps_them(page, server):
    with page.expect_response("**/v1/jobs") as submitted:
        run(page, ENDLESS)
    expect(page.locator("#phase")).to_contain_text("Solving")
    expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
    button(page, "Cancel").click()
    finished(page)
    expect(page.locator("#remarks")).to_contain_text("Cancelled. These are the results so far.")
    expect(page.locator("[data-quantity=pedel] .value")).to_contain_text("bounded")
    wait_for(lambda: server.http.get(submitted.value.headers["location"]).status_code == 404)


@pytest.mark.parametrize("how", ["run again", "leave"])
def test_an_abandoned_job_is_removed(page, server, how):
    with page.expect_response("**/v1/jobs") as submitted:
        run(page, ENDLESS)
    job = submitted.value.headers["location"]
    expect(page.locator("#phase")).to_contain_text("Solving")
    if how == "leave":
        page.goto("about:blank")
    else:
        run(page, SMALL)
        finished(page)
        expect(page.locator("[data-quantity]")).to_have_count(1)
    wait_for(lambda: server.http.get(job).status_code == 404)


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


def test_a_bad_field_is_refused_by_name_until_it_is_mended(page):
    page.get_by_label("MDP", exact=True).select_option("bandit")
    page.get_by_label("means").fill("0.5, much")
    button(page, "Run").click()
    expect(page.locator("#error")).to_contain_text("means must be a list of numbers")
    page.get_by_label("means").fill("[0.5, 0.25]")
    button(page, "Run").click()
    expect(value_of(page, "min_policy_gap")).to_have_text("0.25")
    expect(page.locator("#error")).to_be_hidden()


def test_a_lost_server_is_reported(page):
    page.context.set_offline(True)
    button(page, "Run").click()
    expect(page.locator("#error")).to_contain_text("The server does not answer")


@pytest.mark.parametrize("padding", [0, 300_000])
def test_a_dropped_file_runs(page, padding):
    files = page.evaluate_handle(
        """(text) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "mine.json"));
            return transfer;
        }""",
        "\ufeff" + json.dumps(SMALL) + " " * padding,
    )
    page.dispatch_event("header", "drop", {"dataTransfer": files})
    expect(page.locator("#file-name")).to_contain_text("mine.json")
    button(page, "Run").click()
    expect(value_of(page, "coverage")).to_have_text("5")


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
    expect(page.locator(".rows tbody tr")).to_have_count(4)
    expect_figure(page, "Stopping times")
    assert run_copied_call(page)[1]["seed"] == simulation["seed"]


def test_hostile_names_stay_text_on_the_page_and_in_the_curl_call(page):
    run(page, json.dumps(SMALL | {"mdp": TWO_STATES | {"states": HOSTILE}}, indent="\t"))
    finished(page)
    expect(page.locator("[data-quantity=coverage]")).to_contain_text(HOSTILE[0])
    expect(page.locator("#table img")).to_have_count(0)
    expect_figure(page, "Where the exploration policy goes")
    _, answer = run_copied_call(page)
    assert answer["mdp"]["state_names"] == HOSTILE


def test_the_keyboard_is_enough(page):
    def tab_to(selector):
        for _ in range(40):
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
    expect(page.locator("#remarks")).to_contain_text("Cancelled")


def test_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 340, "height": 640})
    run(page, {"mdp": TWO_STATES | {"states": ["n" * 90, "m"], "rewards": [0, 1]}})
    finished(page)
    expect(page.locator("#title")).to_be_in_viewport()
    expect_figure(page, "Chain of bounds")
    page.locator("[data-quantity=coverage] summary").click()
    for part in ["html", "#table"]:
        assert page.locator(part).evaluate("(node) => node.scrollWidth <= node.clientWidth")


def test_a_key_is_asked_for_used_and_never_shown_or_stored(blank):
    with running_server(api_keys="open-sesame") as guarded:
        assert guarded.http.post("/v1/figure", content="{}").status_code == 401
        blank.goto(guarded.url)
        expect(blank.get_by_label("API key")).to_be_focused()
        blank.get_by_label("API key").fill("wrong")
        blank.keyboard.press("Enter")
        expect(blank.locator("#error")).to_contain_text("refused that API key")
        blank.get_by_label("API key").fill("open-sesame")
        blank.keyboard.press("Enter")
        expect(blank.get_by_label("API key")).to_be_hidden()

        run(blank, SMALL)
        expect_figure(blank, "Chain of bounds")
        assert downloaded(blank, "CSV").startswith(b"quantity,")
        call, answer = run_copied_call(blank, PHISTAR_API_KEY="open-sesame")
        assert answer["quantities"]["coverage"]["value"] == pytest.approx(5)
        assert "open-sesame" not in call + blank.url + blank.content()
        assert blank.evaluate("localStorage.length + sessionStorage.length") == 0


@pytest.mark.parametrize(
    ("value", "down", "up"),
    [
        (1234.56789, "1,234.567", "1,234.568"),
        (9.99999999, "9.999999", "10"),
        (-0.10000001, "−0.1000001", "−0.1"),
        (0.3, "0.3", "0.3"),
        (0, "0", "0"),
        (4.23250321e13, "4.232503×1013", "4.232504×1013"),
    ],
)
def test_printed_brackets_hold_the_computed_ones(page, value, down, up):
    script = """async (value) => {
        const { number, DOWN, UP } = await import("./assets/typeset.js");
        return [DOWN, UP].map((way) => number(value, way).textContent.replace(/\\s/g, ""));
    }"""
    assert page.evaluate(script, value) == [down, up]
