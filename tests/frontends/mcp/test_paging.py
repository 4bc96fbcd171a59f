"""Cutting results into pages."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askllm.core.settings import Settings
from askllm.frontends.mcp.host_limits import Limits, limits_for
from askllm.frontends.results.paging import Page, paginate

AWKWARD = st.text(
    st.sampled_from(['"', "\\", "\n", "\x01", "a", " ", "語", "🙂", "#"]), max_size=40
)
LONG = st.builds(str.__mul__, AWKWARD, st.integers(0, 150))
ROOM = st.integers(600, 3000)


def assert_fit(pages, room):
    for page in pages:
        assert len(page.text.encode()) <= room
        compact = json.dumps(page.fields, ensure_ascii=False, separators=(",", ":"))
        assert len(compact.encode()) <= room


@settings(deadline=None, database=None)
@given(LONG, st.lists(LONG, max_size=3), st.integers(0, 80), ROOM)
def test_an_answers_pages_fit_and_join(response, warnings, files, room):
    context = {"root": "/r", "sent": [{"path": f"file{n}", "bytes": n} for n in range(files)]}
    fields = {"model": "m", "response": response, "warnings": warnings, "context": context}
    whole = Page(f"Heading:\n{''.join(warnings)}\n{response}\n\n[stats]", fields)
    pages = paginate(whole, room)
    assert_fit(pages, room)
    assert "".join(page.text for page in pages) == whole.text
    assert "".join(page.fields["response"] for page in pages) == response
    assert "".join(part for page in pages for part in page.fields["warnings"]) == "".join(warnings)
    assert [sent for page in pages for sent in page.fields["context"]["sent"]] == context["sent"]
    assert {page.fields["model"] for page in pages} == {"m"}


def test_both_halves_of_a_page_hold_the_same_part():
    response = "".join(f'line "{number}" 語\n' for number in range(2000))
    pages = paginate(Page(f"Heading:\n{response}\n\n[stats]", {"response": response}), 1000)
    assert len(pages) > 20
    assert all(page.fields["response"] in page.text for page in pages)


@settings(deadline=None, database=None)
@given(st.lists(LONG, min_size=1, max_size=5), ROOM)
def test_seats_are_split_only_when_one_alone_is_too_long(responses, room):
    results = [{"seat": str(n), "response": text} for n, text in enumerate(responses)]
    pages = paginate(Page("".join(responses), {"status": "complete", "results": results}), room)
    assert_fit(pages, room)
    parts = [part for page in pages for part in page.fields["results"]]
    for result in results:
        first, *rest = (part for part in parts if part["seat"] == result["seat"])
        assert "".join(part["response"] for part in (first, *rest)) == result["response"]
        assert [part.get("continued") for part in (first, *rest)] == [None] + [True] * len(rest)
        if len(json.dumps(result, ensure_ascii=False).encode()) < room - 50:
            assert not rest


@given(LONG, ROOM, st.integers(1, 50))
def test_a_page_has_no_more_lines_than_a_host_shows(text, room, lines):
    pages = paginate(Page(text, {"response": text}), room, lines)
    assert_fit(pages, room)
    assert max(page.text.count("\n") for page in pages) <= lines
    assert "".join(page.text for page in pages) == text


async def test_a_long_reply_that_is_no_job_comes_in_pages_too(world):
    async with world.serve(ASK_LLM_PAGE_CHARS="2000") as server:
        first = await server.call("diagnose")
        asked = json.loads(first.fields["next"].partition("with ")[2][:-1])
        numbers = range(2, first.fields["pages"] + 1)
        rest = [await server.call("get-result", jobId=asked["jobId"], page=n) for n in numbers]
    assert_fit([first, *rest], 2000)
    names = [check["name"] for page in (first, *rest) for check in page.fields["checks"]]
    assert (names[0], names[-1]) == ("Node.js version", "Usable providers")


def test_text_breaks_between_findings():
    text = "".join(f"### Finding {n}\n" + "Some words.\n" * (5 + n % 20) for n in range(40))
    pages = paginate(Page(text), 1000)
    assert len(pages) > 5
    assert all(page.text.startswith("### Finding") for page in pages)


@pytest.mark.parametrize(
    ("name", "version", "environ", "expected"),
    [
        ("codex-mcp-client", "0.177.3", {}, Limits(270, 9_500)),
        ("codex-mcp-client", "0.98.0", {}, Limits(50, 9_500)),
        ("codex-mcp-client", "dev", {}, Limits(50, 9_500)),
        ("Cursor", "1.0.0", {}, Limits(50)),
        ("pi", "1", {}, Limits(page_bytes=20_000)),
        ("pieces", "1", {}, Limits()),
        ("claude-code", "2", {"MAX_MCP_OUTPUT_TOKENS": "5000"}, Limits(page_bytes=8_000)),
        (
            "grok-shell-x",
            "1",
            {"MAX_MCP_OUTPUT_BYTES": "8000"},
            Limits(page_bytes=7_800, shows_both=True),
        ),
        ("a-new-host", "1", {}, Limits()),
        ("", "", {"ASK_LLM_WAIT_MS": "1500", "ASK_LLM_PAGE_CHARS": "5"}, Limits(1.5, 1000)),
        ("claude-code", "2", {"ASK_LLM_PAGE_CHARS": "many"}, Limits(page_bytes=40_000)),
    ],
)
def test_the_host_table_and_its_overrides(name, version, environ, expected):
    assert limits_for(name, version, Settings(environ)) == expected
