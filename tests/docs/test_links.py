"""Every link in the manual leads somewhere, and the index leads to every page."""

import re
from urllib.parse import unquote

import pytest

from tests.docs.pages import DOCS, PAGES, anchors, links, name_of
from tests.support import ROOT


def resolve(page, link):
    path, _, anchor = unquote(link).partition("#")
    return ((page.parent / path).resolve() if path else page), anchor


def broken(page):
    def leads_somewhere(target, anchor):
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(*resolve(page, link))]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_resolve(page):
    assert broken(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `[a.b]` c\n\n```sh\n# comment\n```\n\n"
        "| [1](#ab-c) | [2](page.md#comment) |\n| --- | --- |\n| ![3](gone.png) | `[4](code)` |\n"
    )
    assert broken(page) == ["page.md#comment", "gone.png"]


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {resolve(index, link)[0] for link in links(index)}
    assert [name_of(page) for page in DOCS.rglob("*.md") if page.resolve() not in {index, *listed}] == []


def test_pages_named_outside_the_docs_exist():
    files = [path for folder in ("deploy", "examples", "services") for path in (ROOT / folder).rglob("*")]
    named = {
        name
        for path in files
        if path.suffix in {".py", ".toml", ".yml", ".json", ".sh"}
        for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []
