"""A call outlives its caller, and its answer is fetched later."""

import contextlib
import json
import signal
import sqlite3
import threading

import pytest
import trio

from askllm.frontends.mcp.cancellation import Cancellations
from tests.mock import big_text, say
from tests.support.mcp_client import Result
from tests.support.world import eventually

TIMED_OUT = "McpError: MCP error -32001: Request timed out"  # as the TypeScript SDK says it
STALLED = "[[say:So far]][[stall]]"


@pytest.fixture
def gate(mock):
    """The model answers only once this is set."""
    opened = threading.Event()
    mock.script = lambda request: opened.wait() and request.prompt
    yield opened
    opened.set()


async def begin(server, tool="ask-llm", **arguments):
    seat = {"provider": "ollama"} if tool == "ask-llm" else {}
    return await server.begin("tools/call", {"name": tool, "arguments": seat | arguments})


async def result_of(server, number):
    return Result((await server.reply_to(number))["result"])


async def listed(server):
    return (await server.call("get-result")).fields["jobs"]


async def until_stored(world, job_id, status):
    """Until a crash would leave the job with that status."""
    query = "SELECT status FROM jobs WHERE id = ?"
    await eventually(lambda: stored(world, query, job_id) == [(status,)])


def stored(world, query, *values):
    with contextlib.closing(sqlite3.connect(world.home / "state/askllm.db", timeout=60)) as db:
        try:
            return db.execute(query, values).fetchall()
        except sqlite3.OperationalError:  # its tables are yet to be made
            return None


@pytest.mark.parametrize("wait", ["1000", ""], ids=["told-of-a-job", "repeats-its-call"])
async def test_a_client_that_gives_up_after_2_s_gets_all_of_a_6_s_answer(world, mock, wait):
    call, advice = {"prompt": "[[big:6000]][[drip:60]]"}, []
    async with world.serve(ASK_LLM_WAIT_MS=wait) as server:
        while True:
            number = await begin(server, **call)
            with trio.move_on_after(2) as patience:
                result = await result_of(server, number)
            if patience.cancelled_caught:
                await server.cancel(number, TIMED_OUT)
            elif result.fields["status"] == "running":
                advice += [result.text, result.fields["next"]]
                call = {"tool": "get-result", "jobId": result.fields["jobId"]}
            else:
                break
    assert (result.fields["response"], result.fields["status"]) == (big_text(6000), "complete")
    assert len(mock.asked()) == 1
    if wait:
        assert advice
        assert all(f'get-result with {{"jobId": "{call["jobId"]}"}}' in text for text in advice)
    else:
        assert "joined that job" in result.text
        assert "joined that job" in result.fields["warnings"][0]


async def test_which_repeats_join(world, mock, gate):
    async def job(**arguments):
        arguments = {"provider": "ollama", "prompt": "Look.", "files": ["a.py"]} | arguments
        return (await server.call("ask-llm", background=True, **arguments)).fields["jobId"]

    world.write("a.py", "x = 1\n")
    world.stand_in("codex", "time.sleep(600)")
    async with world.serve() as server:
        first = await job()
        assert await job() == first
        others = [await job(prompt="Look again."), await job(model="llama4:8b")]
        others += [await job(sessionId="") for _ in range(2)]
        others += [await job(provider="codex", sandbox="workspace-write") for _ in range(2)]
        world.write("a.py", "x = 2\n")
        edited = await job()
        assert len({first, edited, *others}) == 8

        gate.set()
        await until_stored(world, edited, "complete")
        assert await job() == edited  # its answer has reached nobody
        await server.call("get-result", jobId=edited)
        assert await job() != edited
    assert any("x = 2" in request.prompt for request in mock.asked())


async def test_an_answer_that_crossed_the_hosts_timeout_is_given_to_its_repeat(world, mock):
    async with world.serve() as server:
        number = await begin(server, prompt="hi")
        thrown_away = await result_of(server, number)
        await server.cancel(number, TIMED_OUT)
        assert (await server.ask("ollama", "hi")).fields["jobId"] == thrown_away.fields["jobId"]
    assert len(mock.asked()) == 1


async def test_an_unclaimed_answer_waits_two_minutes(world, mock_clock):
    mock_clock.rate = 1
    async with world.connect() as llm:
        first = await llm.submit("hi", provider="ollama", host="any")
        await eventually(lambda: llm.service._unclaimed)
        assert (await llm.submit("hi", provider="ollama", host="any")).id == first.id
        assert not (await llm.submit("hi", provider="ollama", host="any", timeout=9)).is_repeat
        mock_clock.jump(121)
        assert not (await llm.submit("hi", provider="ollama", host="any")).is_repeat


@pytest.mark.parametrize(
    ("reason", "timed_out"),
    [
        (TIMED_OUT, True),
        ("request timeout", True),
        ("timed out after 2.0s", True),
        ("context deadline exceeded", True),
        ("AbortError: This operation was aborted", False),
        (None, False),
    ],
)
def test_a_cancels_reason_is_read(reason, timed_out):
    cancellations, params = Cancellations(), {"requestId": 7, "reason": reason}
    cancellations.overhear(json.dumps({"method": "notifications/cancelled", "params": params}))
    assert (cancellations.timed_out(7), cancellations.timed_out(8)) == (timed_out, False)


async def test_a_users_cancel_ends_the_job_once_no_other_caller_waits(world, mock):
    async with world.serve() as server:
        first = await begin(server, prompt=STALLED)
        (request,) = await eventually(mock.asked)
        arguments = {"provider": "ollama", "prompt": STALLED}
        call = {"name": "ask-llm", "arguments": arguments, "_meta": {"progressToken": 1}}
        second = await server.begin("tools/call", call)
        await eventually(lambda: "So far" in str(server.notifications))
        await server.cancel(first)
        (job,) = await listed(server)
        assert (job["status"], request.abandoned) == ("running", False)
        await server.cancel(second)
        await eventually(lambda: request.abandoned)
        result = (await server.call("get-result", jobId=job["jobId"])).fields
    assert (result["status"], result["response"]) == ("partial", "So far")
    assert result["warnings"] == ["The answer is cut off: the job was cancelled."]


async def test_another_server_waits_for_a_job_sees_its_finished_seats_and_ends_it(world, mock):
    mock.script = lambda request: STALLED if request.vendor == "xai" else say("Done.")
    async with world.serve() as owner, world.serve(ASK_LLM_WAIT_MS="300") as other:
        seats = ["grok", "ollama"]
        begun = await owner.call("multi-llm", prompt="hi", providers=seats, background=True)
        job_id = begun.fields["jobId"]
        while True:
            so_far = await other.call("get-result", jobId=job_id)
            if so_far.fields["waiting"] == ["grok"]:
                break
        assert so_far.fields["status"] == "running"
        assert [seat["response"] for seat in so_far.fields["results"]] == ["Done."]
        assert "Done." in so_far.text

        await other.call("get-result", jobId=job_id, cancel=True)
        await eventually(lambda: mock.asked("xai")[0].abandoned)
        ended = (await owner.call("get-result", jobId=job_id)).fields
        assert (await other.call("get-result", jobId=job_id)).fields == ended
    assert ended["status"] == "partial"
    assert [seat["response"] for seat in ended["results"]] == ["So far", "Done."]


async def test_cancelling_a_job_without_text_is_no_error_but_its_result_is(world, gate):
    async with world.serve() as server:
        job_id = (await server.ask("ollama", "hi", background=True)).fields["jobId"]
        cancelled = await server.call("get-result", jobId=job_id, cancel=True)
        result = await server.call("get-result", jobId=job_id)
    assert (cancelled["isError"], cancelled.fields["status"]) == (False, "failed")
    assert result.text == "Error: No answer came from ollama: the job was cancelled."


async def test_results_survive_a_restart_and_a_kill(world):
    world.write("a.py", "x = 1\n")
    async with world.serve() as server:
        answer = await server.ask("ollama", say("Use a lock. 語🙂"), files=["a.py"])
        panel = await server.call("multi-llm", prompt="hi", providers=["ollama", "codex"])
        refusal = await server.ask("grok", "[[auth]]")
        failed = (await listed(server))[0]["jobId"]
        silent = (await server.ask("ollama", "[[delay:300]]", background=True)).fields["jobId"]
        speaking = (await server.ask("ollama", STALLED, background=True)).fields["jobId"]
        await until_stored(world, speaking, "partial")
        await until_stored(world, silent, "failed")
        server.process.send_signal(signal.SIGKILL)
    async with world.serve() as server:
        for before in (answer, panel):
            assert await server.call("get-result", jobId=before.fields["jobId"]) == before
        assert await server.call("get-result", jobId=failed) == refusal
        cut_off = (await server.call("get-result", jobId=speaking)).fields
        assert (cut_off["status"], cut_off["response"]) == ("partial", "So far")
        assert "askllm stopped" in cut_off["warnings"][0]
        assert "askllm stopped" in (await server.call("get-result", jobId=silent)).text
        statuses = [job["status"] for job in await listed(server)]
    assert statuses == ["partial", "failed", "failed", "partial", "complete"]


async def test_two_megabytes_page_to_their_exact_text(world, mock):
    text = "".join(f'{number} 漢字かな "👩‍👩‍👧" \\ é\t🙂\r\n' for number in range(42_000))
    assert len(text.encode()) > 2_000_000
    mock.script = lambda request: say(text)
    async with world.serve(host="codex-mcp-client") as server:
        pages = [await server.ask("ollama", "hi")]
        job_id, count = pages[0].fields["jobId"], pages[0].fields["pages"]
        for number in range(2, count + 1):
            assert f'"page": {number}' in pages[-1].text.partition("\n")[0]
            pages.append(await server.call("get-result", jobId=job_id, page=number))
        beyond = await server.call("get-result", jobId=job_id, page=count + 1)
    assert "".join(page.fields["response"] for page in pages) == text
    assert text in "".join(page.text.partition("\n")[2] for page in pages)
    assert [page.fields["page"] for page in pages] == list(range(1, count + 1))
    assert "next" not in pages[-1].fields
    for page in pages:
        assert len(page.text.encode()) < 10_000
        assert len(json.dumps(page.fields, ensure_ascii=False).encode()) < 10_000
    assert beyond.text == (
        f"Error: There is no page {count + 1}: job {job_id} has pages 1 to {count}."
    )


async def test_a_mistake_gets_one_sentence_that_says_what_exists(world):
    async with world.serve() as server:
        nothing = await server.call("get-result", jobId="job-nonesuch")
        job_id = (await server.ask("ollama", "hi")).fields["jobId"]
        mistakes = {
            f"this project's latest are {job_id}": {"jobId": "'; DROP TABLE jobs; --\n"},
            f"job {job_id} has only page 1": {"jobId": job_id, "page": 0},
            "`cancel` needs `jobId`": {"cancel": True},
            "There is no job 'x'": {"jobId": "x", "cancel": True},
        }
        for words, arguments in mistakes.items():
            result = await server.call("get-result", **arguments)
            assert result.error_kind == "invalid-input"
            assert words in result.text
            assert (result.text.count(". "), result.text.count("\n")) == (0, 0)
    assert nothing.text == (
        "Error: There is no job 'job-nonesuch': jobs are kept for 90 days within 500 MB, "
        "and this project has none."
    )


async def test_without_history_jobs_work_and_nothing_is_written(world):
    async with world.serve(ASK_LLM_HISTORY="0", ASK_LLM_PAGE_CHARS="2000") as server:
        begun = await server.ask("ollama", "[[big:2000]]", background=True, sessionId="")
        second = await server.call("get-result", jobId=begun.fields["jobId"], page=2)
    assert big_text(2000).endswith(second.fields["response"][-100:])
    assert not (world.home / "state").exists()
