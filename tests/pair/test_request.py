"""What pairing asks of the service, and what it makes of the review that comes back."""

import json

import cattrs.preconf.json
import pytest

from askllm.context.attachment import Line
from askllm.core.receipt import Redaction
from askllm.core.requests import EditedFile, FileReviewRequest, ReviewerRequest
from askllm.features.review import one_file
from askllm.pair.ledger import Ledger
from askllm.pair.records import h16
from askllm.pair.view import with_changes
from tests.pair.host import BUG, FIXED, TITLE, claim, opinion


def test_the_request_can_cross_a_socket():
    redactions = (Redaction("a.py", 1, "key"),)
    file = EditedFile(path="a.py", body="1| a\n", shown="1| a\n", note="all", redactions=redactions)
    request = FileReviewRequest(reviewer=ReviewerRequest(seat="codex", effort="low"), file=file)
    converter = cattrs.preconf.json.make_converter()
    assert converter.structure(json.loads(converter.dumps(request)), FileReviewRequest) == request


async def test_a_review_is_no_job(world, host):
    host.mark()
    assert TITLE in await host.review()
    async with world.connect() as client:
        assert await client.history.recent(None, 10) == []


async def test_a_reviewer_that_the_files_own_folder_bars_is_not_asked(world, mock, host):
    host.mark()
    world.write("private/.askllm.toml", 'providers = ["codex"]')
    assert "cannot be sent private/cart.py" in await host.review("private/cart.py")
    assert not mock.asked()


async def test_a_quotation_from_another_file_is_not_placed_in_this_one(world, mock, host):
    host.mark()
    world.write("other.py", BUG)
    mock.script = lambda _: opinion(claim(file="other.py"))
    assert "quotes is not in this file" in await host.review(content=FIXED)


async def test_the_hashes_that_acks_are_stored_under(mock, host, repository):
    repository.commit({"cart.py": f"check(items)\n{BUG}"})
    host.mark()
    quotations = ("return sum(items[1:])", "check(items)", "launch(missiles)")
    mock.script = lambda _: opinion(*(claim(evidence=one, line=None) for one in quotations))
    assert "cart.py:1: removed: check(items)" in await host.review()
    recipes = (
        "cart.py:0:returnsum(items[1:])",
        "cart.py:0:check(items)",
        "cart.py:launch(missiles)",
    )
    hashes = [finding.hash for _, finding in Ledger(host.project).open_findings()]
    assert hashes == list(map(h16, recipes))


async def test_the_retry_is_not_begun_past_the_time_limit(world, host, monkeypatch):
    monkeypatch.setattr(one_file, "_RETRY_SECONDS", (60, 60))
    host.mark(reviewer="codex", timeoutMs=60_000)
    event = {"type": "turn.failed", "error": {"message": "stream disconnected (503)"}}
    world.stand_in("codex", f"sys.stdin.read(); print(json.dumps({event!r}))")
    assert "stream disconnected" in await host.review()
    assert [record["verdict"] for record in host.log()] == ["error"]


@pytest.mark.parametrize(
    ("new", "rows"),
    [
        ("b c", "1-a 1_b 2_c"),
        ("a b", "1_a 2_b 3-c"),
        ("x a c y", "1+x 2_a 2-b 3_c 4+y"),
        ("a x y c", "1_a 2-b 2+x 3+y 4_c"),
        ("x", "1-a 2-b 3-c 1+x"),
    ],
)
def test_changes_are_marked_among_the_lines(world, repository, new, rows):
    repository.commit({"list.txt": "a\nb\nc\n"})
    file = world.write("list.txt", new.replace(" ", "\n") + "\n")
    lines = [Line(number, " ", text) for number, text in enumerate(new.split(), 1)]
    marked = with_changes(lines, file, world.env)
    assert [f"{n}{mark}{text}".replace(" ", "_") for n, mark, text in marked] == rows.split()
