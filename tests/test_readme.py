import re
from pathlib import Path

import pytest

import phistar

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    result = names["result"]
    assert result["coverage"].status == "optimal"
    assert result["bpi_lower_bound"].value > 1
    assert phistar.verify(names["mdp"], result)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_walkthrough_runs():
    names = {}
    text = (ROOT / "docs/walkthrough.md").read_text()
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert names["lower"] < names["upper"] < names["runs"].summary.mean
    value = names["report"].optimal_value
    assert value.lower <= names["result"]["optimal_value"].value <= value.upper
