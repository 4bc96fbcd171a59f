"""Pairing reads an answer as a review does."""

from askllm.pair.ledger import Ledger
from tests.mock import INPUT_TOKENS, say
from tests.pair.host import TITLE, claim, opinion


async def test_prose_is_asked_for_again_and_both_calls_are_spent(mock, host):
    host.mark()
    replies = [say("It skips the first item."), opinion(claim(severity="major", confidence=0.9))]
    mock.script = lambda _: replies.pop(0)
    assert f"[HIGH]\n{TITLE}" in await host.review()
    spent = Ledger(host.project).spent()
    assert (spent.calls, spent.input_tokens) == (2, 2 * INPUT_TOKENS)


async def test_an_unreadable_finding_is_owned_up_to_and_not_cached(mock, host):
    host.mark()
    mock.script = lambda _: opinion(claim(), claim(title=""))
    said = await host.review()
    assert TITLE in said
    assert "part of the answer unreadable" in said
    assert not list(host.project.state.glob("cache/*"))
