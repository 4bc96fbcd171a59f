"""What a user is told of money. The mock's reply costs $0.000252 on grok-4.7: 100 tokens at $2
a million, 20 from the cache at $0.50, and 7 at $6."""

import json
import sqlite3

import pytest

from askllm.core.money import Cost
from askllm.features.ask.wording import answer_text
from askllm.features.review.comments import summary_text
from tests.features.review.scene import SEATS, change, script
from tests.store.formats import stored
from tests.support.in_process import run_here


def json_of(world, *arguments):
    return json.loads(run_here(world, *arguments, "--json").stdout)


def test_an_answer_says_that_it_was_metered_and_usage_adds_it_up(world):
    assert "was metered" in run_here(world, "ask", "-p", "grok", "hi").stderr
    assert "metered" not in run_here(world, "ask", "-p", "ollama", "hi").stderr
    assert json_of(world, "ask", "-p", "grok", "hi")["usage"]["billing"] == "metered"
    run_here(world, "ask", "-p", "grok", "[[auth]]")
    usage = json_of(world, "usage")
    assert usage["cost"] == {"usd": 0.000504, "meteredCalls": 2, "localCalls": 1}
    assert usage["byProvider"]["ollama"]["cost"] == {"usd": 0, "localCalls": 1}

    run_here(world, "ask", "-p", "grok:grok-without-a-price", "hi")
    text = run_here(world, "usage").stdout
    assert "Cost: at least $0.0005 (3 metered calls with 1 not fully priced, 1 local call)" in text

    with stored.database(world) as db:
        db.execute("UPDATE usage SET bill = ?", (sqlite3.Binary(b"{damaged"),))
    assert "Cost: unknown (3 metered calls, 1 local call)" in run_here(world, "usage").stdout


def test_rows_of_an_earlier_release_are_unknown(world):
    run_here(world, "ask", "-p", "grok", "hi")
    with stored.database(world) as db:
        for column in ("billing", "bill"):
            db.execute(f"ALTER TABLE usage DROP COLUMN {column}")
        db.execute("PRAGMA user_version = 4")
    assert json_of(world, "usage")["cost"] == {"unknownCalls": 1}


def test_an_answer_never_loads_the_prices(world):
    world.forks = None
    done = world.run("ask", "-p", "grok", "hi", PYTHONPROFILEIMPORTTIME="1")
    assert "was metered" in done.stderr
    assert "askllm.core.money" in done.stderr
    assert "genai_prices" not in done.stderr


def test_a_dry_run_estimates_what_is_sent(world):
    prompt = "word " * 600  # 1,000 tokens at $2 a million
    text = run_here(world, "ask", "-p", "grok", "--dry-run", prompt).stdout
    assert "Estimated cost: about $0.0020 for what is sent (1 metered call)." in text
    cost = json_of(world, "compare", "-p", SEATS, "--dry-run", prompt)["cost"]
    usd = pytest.approx(0.002, abs=0.00001)
    assert cost == {"estimated": True, "usd": usd, "meteredCalls": 1, "localCalls": 1}
    assert not world.mock.requests


@pytest.mark.parametrize(
    "seat", ["claude@anthropic-api", "codex@openai-api", "gemini@gemini-api", "openrouter"]
)
def test_each_apis_default_model_has_a_price(world, seat):
    world.env |= {"OPENAI_API_KEY": "made-up", "OPENROUTER_API_KEY": "made-up"}
    cost = json_of(world, "ask", "-p", seat, "--dry-run", "hi")["cost"]
    assert (cost["usd"] > 0, "atLeast" in cost) == (True, False)


async def test_a_review_counts_every_call_and_no_reused_answer(world):
    change(world)
    async with world.connect() as llm:
        assert "metered]" in answer_text(await llm.ask("hi", provider="grok"))
        dry = await llm.review(providers="grok", dry_run=True)
        assert dry.cost.usd == pytest.approx(dry.estimate.tokens * 2e-6)
        assert "Estimated cost: about" in dry.to_markdown()

        script(world, xai="[[say:No JSON here.]]")  # so it is asked twice, and fails
        review = await llm.review(providers=SEATS)
        assert review.cost == Cost(usd=0.000504, metered=2, local=1)
        posted = summary_text(review, {}, elsewhere=(), reasons={}, is_narrowed=False, room=9999)
        for text in (review.to_markdown(), posted):
            assert r"Cost: \$0.0005 (2 metered calls, 1 local call)." in text

        script(world)
        assert (await llm.review(providers=SEATS)).cost == Cost(usd=0.000252, metered=1)
        again = await llm.review(providers=SEATS)
        assert json.loads(again.to_json())["cost"] == {"usd": 0}


def test_a_review_at_the_terminal_ends_with_its_cost(world):
    change(world)
    script(world)
    text = run_here(world, "review", "-p", "grok").stdout
    assert text.endswith("Cost: $0.0003 (1 metered call).\n")
