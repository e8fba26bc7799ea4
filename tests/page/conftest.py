import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import running_server

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=BackForwardCache",
]
PATIENCE_MS = 60_000
FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
# A stock Firefox lets Playwright neither grant the clipboard nor emulate media features.
UNSET = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
CONTEXT = UNSET if FIREFOX else {"permissions": ["clipboard-read", "clipboard-write"]}


@pytest.fixture(scope="session")
def server():
    with running_server() as running:
        yield running


# By module, as Playwright keeps an event loop running that other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    names = ["firefox", "firefox-esr"] if FIREFOX else ["chromium", "chromium-browser"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no {names[0]} on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def blank(browser):
    """A tab that fails its test on a script error, a policy violation or a dialog."""
    faults = []
    with browser.new_context(**CONTEXT) as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: faults.append(dialog))
        tab.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        yield tab
    assert not faults


@pytest.fixture
def page(blank, server):
    blank.goto(server.url)
    expect(blank.get_by_label("MDP", exact=True)).to_have_value("double_chain")
    return blank
