"""Every relative link, anchor and source path in the docs leads somewhere."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    addresses = (it.attrGet("href") or it.attrGet("src") for it in inline)
    return [address for address in addresses if address and not urlsplit(address).scheme]


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    parsed, seen = tokens(page), Counter()
    for number, token in enumerate(parsed):
        if token.type == "heading_open":
            words = "".join(child.content for child in parsed[number + 1].children)
            name = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def target(page, link):
    path = unquote(urlsplit(link).path)
    return (page.parent / path).resolve() if path else page


def broken_links(page):
    def leads_somewhere(link):
        path, anchor = target(page, link), unquote(urlsplit(link).fragment)
        return path.exists() and (not anchor or anchor in anchors(path))

    return [link for link in links(page) if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {target(readme, link) for link in links(readme)} == {readme}


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# It's `here`\n\n[a](#its-here) [b](page.md#gone) ![c](gone.svg)\n\n"
        "| x |\n|---|\n| [d](gone.md) |\n\n```sh\n# fenced\n[e](code.md)\n```\n[f](#fenced)\n"
    )
    assert broken_links(page) == ["page.md#gone", "gone.svg", "gone.md", "#fenced"]


@pytest.mark.parametrize("name", ["architecture.md", "contributing.md"])
def test_every_path_that_a_contributor_is_given_exists(name):
    page = (ROOT / "docs" / name).read_text("utf-8")
    paths = re.findall(r"`([\w./-]+(?:\.py|/))`", page)
    assert paths
    assert [
        it for it in paths if not ((ROOT / "askllm" / it).exists() or (ROOT / it).exists())
    ] == []
