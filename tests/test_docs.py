"""The manual's examples run, and its links lead somewhere.

A page's `python` and `sh` blocks run in order, in a folder that holds only `loans.csv` and `loans.json`.
Its Python blocks share their variables. What cannot run so goes in a `console` or `text` block.
"""

import re
import shutil
from pathlib import Path

import pytest

from support.examples import BLOCK, RUN, SETUP, blocks, examples, run_examples, shell

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "models" / "README.md"]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The examples of the released manuals. If one fails, mend the code, never the example.
RELEASED = sorted(ROOT.glob("tests/released/manual/*/*.md"))
DISTINCT = {tuple(examples(page)): page for page in [*RELEASED, *MANUAL] if examples(page)}
EXAMPLE_PAGES = [
    pytest.param(page, marks=pytest.mark.slow) if page in RELEASED else page for page in DISTINCT.values()
]
SHOWN = {"console", "text", "json", "c", "sql", "bibtex"}


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    shell(SETUP, folder)
    return folder


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=name)
def test_examples_run(page, loans, tmp_path, monkeypatch):
    shutil.copytree(loans, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_no_example_escapes_under_another_name(page):
    assert dict(blocks(page)).keys() <= RUN | SHOWN


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src="|href=")(?!\w+:)([^)"\s]+)', re.sub("`.*?`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
