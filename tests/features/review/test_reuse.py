"""An answer is used again for exactly as long as all that it rests on is unchanged."""

import json
import time

import pytest
from attrs import evolve

from askllm.store.answers import Answers
from askllm.store.retention import Retention
from tests.context.made_up_keys import made_up
from tests.features.review.in_parts import defect, is_check, large_change, module, part_of, reviewed
from tests.features.review.scene import SEATS, change, finding, payload, script
from tests.mock import say
from tests.store.formats import stored
from tests.support.endpoints import configure  # noqa: F401
from tests.support.stand_ins import install_agy

GROK = "grok@xai-api"


async def calls_for(world, **fields):
    before = len(world.mock.asked())
    review = await reviewed(world, **{"providers": GROK} | fields)
    assert review.status == "complete"
    return len(world.mock.asked()) - before


def rows(world):
    with stored.database(world) as db:
        return db.execute("SELECT answer FROM answers").fetchall()


async def test_only_the_parts_that_changed_are_asked_again(world, mock):
    large_change(world, 2)
    verdicts = json.dumps({"verdicts": [{"finding": 1, "verdict": "confirmed", "reason": "So."}]})

    def reply(request):
        if is_check(request):
            return say(verdicts)
        return say(payload(*[defect(0)] * ((request.vendor, part_of(request)) == ("xai", 0))))

    mock.script = reply
    first, heard = await reviewed(world, providers=SEATS), []
    again = await reviewed(world, heard.append, providers=SEATS)
    assert (len(mock.asked()), heard) == (5, [])
    (found,) = again.findings
    assert (found, found.support) == (evolve(*first.findings, state="open"), "confirmed")
    assert [(one.parts_reused, one.usage) for one in again.seats] == [(2, None)] * 2

    world.write("m01.py", module(1) + "more = 1\n")
    world.write("m02.py", module(2))  # which every part's list of files now names
    assert (await reviewed(world, providers=SEATS, dry_run=True)).estimate.calls == 4
    assert await calls_for(world, providers=SEATS) == 4
    assert await calls_for(world, providers=SEATS, fresh=True) == 7


async def test_another_model_effort_prompt_or_context_is_another_question(world):
    change(world)
    script(world)
    assert [await calls_for(world) for _ in range(2)] == [1, 0]
    for other in (
        {"providers": f"{GROK}:grok-4.6"},
        {"env": {"ASK_GROK_MODEL": "grok-build"}},
        {"effort": "low"},
        {"env": {"ASK_GROK_REASONING_EFFORT": "medium"}},
        {"focus": "races"},
        {"intent": "Make it faster."},
        {"browse": "none"},
    ):
        assert await calls_for(world, **other) == 1, other
    assert await calls_for(world, timeout=99, fail_on="high", min_confidence=5) == 0


async def test_what_the_model_read_or_would_now_find_counts(world, mock):
    change(world, **{"notes.txt": "One.\n", "a.txt": "Nothing.\n", "b.txt": "Nothing.\n"})
    looks = (
        '[[tool:project_read {"path": "notes.txt"}]][[tool:project_search {"pattern": "zebra"}]]'
    )
    mock.script = lambda request: looks + say(payload())
    narrowed = {"paths": "shop"}
    assert await calls_for(world, **narrowed) == 3
    world.write("a.txt", "Still nothing.\n")
    again = await reviewed(world, providers=GROK, **narrowed)
    assert (again.seats[0].parts_reused, again.seats[0].read[0].path) == (1, "notes.txt")
    for path, text in (("notes.txt", "Two.\n"), ("b.txt", "A zebra.\n")):
        world.write(path, text)
        assert [await calls_for(world, **narrowed) for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("flaw", ["cut off", "no review", "fallback", "secret", "searched"])
async def test_what_is_not_kept(world, mock, configure, flaw):  # noqa: F811
    change(world)
    _, line, _ = made_up()[0]
    table = (
        f'base_url = "{mock.url}/v1"\napi = "responses"\nmodel = "big"\nfallback_model = "small"'
    )
    configure(f"[providers.team]\n{table}\n")
    reply = {
        "cut off": say(payload()) + "[[cap]]",
        "no review": say("Fine."),
        "fallback": "[[quota:big]]" + say(payload()),
        "secret": say(payload(finding(recommendation=f"Not\n{line}"))),
        "searched": f"[[tool:project_search {json.dumps({'pattern': line})}]]" + say(payload()),
    }
    mock.script = lambda request: reply[flaw]
    review = await reviewed(world, providers="team")
    assert (review.seats[0].model is not None, rows(world)) == (True, [])


async def test_a_seat_that_reads_by_itself_is_always_asked(world):
    change(world)
    install_agy(world)
    allowed = {"ASK_ANTIGRAVITY_ALLOW_UNISOLATED": "1"}
    review = await reviewed(
        world, providers="antigravity", focus=f"[[say:{payload()}]]", env=allowed
    )
    assert (review.status, review.seats[0].browse, rows(world)) == ("complete", "native", [])


async def test_kept_answers_go_with_the_history(world):
    change(world)
    script(world)
    assert [await calls_for(world, env={"ASK_LLM_HISTORY": "0"}) for _ in range(2)] == [1, 1]
    assert not (world.home / "state/askllm.db").exists()
    await calls_for(world)
    async with world.connect() as llm:
        with stored.database(world) as db:
            [key] = db.execute("SELECT key FROM answers").fetchone()
        later = Answers(llm.history.store.database, Retention(1), lambda: time.time() + 86_401)
        assert (len(await llm.history.answers.find([key])), await later.find([key])) == (1, {})
        await llm.history.clear()
    assert rows(world) == []
    for limit in ({"ASK_LLM_HISTORY_DAYS": "1e-9"}, {"ASK_LLM_HISTORY_MEGABYTES": "0.001"}):
        assert (await calls_for(world, env=limit), rows(world)) == (1, [])


async def test_a_broken_store_costs_only_the_reuse(world):
    change(world)
    script(world)
    await calls_for(world)
    for damage in ("UPDATE answers SET answer = 7", "DROP TABLE answers"):
        with stored.database(world) as db:
            db.execute(damage)
        assert await calls_for(world) == 1
