"""Requests, and what a user does on the page."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect

TWO_STATES = {
    "horizon": 3,
    "layout": "state_first",
    "transitions": [[[1, 0], [0, 1]], [[0, 1], [0, 1]]],
}
SMALL = {"mdp": TWO_STATES, "quantities": ["coverage"]}
ENDLESS = {
    "mdp": {"catalog": "garnet", "parameters": {"states": 60}, "horizon": 20},
    "quantities": ["coverage", "pedel"],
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


def finished(page, panel=""):
    expect(page.locator(f"#{panel}downloads")).to_be_visible()
    expect(page.locator(f"#{panel}progress")).to_be_hidden()


def expect_figure(page, title):
    picture = page.get_by_role("img", name=title)
    expect(picture).to_have_js_property("naturalWidth", 975)


def download(page, name, within="body"):
    with page.expect_download() as started:
        button(page.locator(within), name).first.click()
    return started.value


def downloaded(page, name, within="body"):
    return download(page, name, within).path().read_bytes()


def pick(page, entry, **fields):
    page.get_by_label("MDP", exact=True).select_option(entry)
    for name, text in fields.items():
        page.locator(f"#parameter-{name}, #{name}").fill(text)


def state_of(server, job):
    return server.http.get(job).json()["state"]


def start_endless(page, request=ENDLESS):
    """Returns the job's path."""
    with page.expect_response("**/v1/jobs") as submitted:
        run(page, request)
    expect(page.locator("#phase")).to_contain_text("Solving")
    return "/v1/jobs/" + submitted.value.headers["location"].rpartition("/")[2]


def drop(page, name, content):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [name, list(content)],
    )
    page.dispatch_event("header", "drop", {"dataTransfer": files})


def copied(page, name):
    page.locator("#announcement").evaluate("(node) => node.replaceChildren()")
    button(page, name).first.click()
    expect(page.locator("#announcement")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def run_copied_call(page, address=None, **variables):
    call = copied(page, "Copy curl")
    call = re.sub(r"http://[\d.:]+", address, call) if address else call
    environment = os.environ | {"no_proxy": "127.0.0.1"} | variables
    output = subprocess.run(["sh", "-c", call], env=environment, capture_output=True, check=True)
    return call, json.loads(output.stdout)
