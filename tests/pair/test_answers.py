"""Pairing reads an answer as a review does."""

from askllm.pair.ledger import Ledger
from tests.context.made_up_keys import made_up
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


async def test_a_key_that_an_edit_adds_is_a_finding_without_its_value(mock, host, repository):
    old, new = (f"KEY_{seed} = 'sk-ant-api03-{made_up(seed)[0][2]}'\n" for seed in range(2))
    repository.commit({"cart.py": old})
    host.mark()
    mock.script = lambda _: opinion()
    assert "[MED]\nThe change adds a key" in await host.review("untracked.py", content=old)
    assert "no concerns" in await host.review(content=f"{old}total = 0\n")
    said = await host.review(content=old + new)
    assert "0H / 1M / 0L" in said
    assert "cart.py:2: KEY_1 = '[REDACTED]'" in said
    assert new[-12:-2] not in said + host.project.log.read_text()
