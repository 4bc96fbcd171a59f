"""Reviews, edits and the split servers' tools are jobs like any other."""

import json
import signal

from tests.features.review.scene import SEATS, change, finding, script
from tests.mock import big_text, say
from tests.support.servers import entry_point
from tests.support.stand_ins import install_agy


async def test_a_reviews_finished_seat_is_shown_survives_a_kill_and_can_be_discussed(world, mock):
    change(world)
    script(world, xai=[finding()], ollama='[[say:{"summary": "Half]][[stall]]')
    arguments = {"providers": SEATS.split(","), "background": True}
    async with world.serve(ASK_LLM_WAIT_MS="200") as server, world.connect() as llm:
        job_id = (await server.call("review", **arguments)).fields["jobId"]
        assert (await server.call("review", **arguments)).fields["jobId"] == job_id
        while not (await llm.history.find(job_id)).result.findings:
            await server.call("get-result", jobId=job_id)
        so_far = await server.call("get-result", jobId=job_id)
        server.process.send_signal(signal.SIGKILL)
    assert so_far.fields["status"] == "running"
    assert [seat["status"] for seat in so_far.fields["seats"]] == ["complete", "running"]
    assert "SQL injection" in so_far.text

    left = json.loads(world.run("show", job_id, "--json").stdout)
    assert (left["status"], left["findings"]) == ("partial", so_far.fields["findings"])
    assert [seat["status"] for seat in left["seats"]] == ["complete", "failed"]

    mock.script = lambda request: "ok"
    async with world.connect() as llm:
        answer = await llm.ask("Is that real?", continue_from=job_id)
    assert (answer.provider, answer.warnings) == ("grok", ())
    assert all(part in mock.asked()[-1].prompt for part in ("SQL injection", "def average"))


async def test_a_long_review_breaks_between_findings(world):
    change(world)
    titles = [f"Defect {big_text(800)[n * 8 :][:7]}" for n in range(30)]
    script(world, xai=[finding(title=title, evidence=f"invented {title}") for title in titles])
    async with world.serve(ASK_LLM_PAGE_CHARS="3000") as server:
        pages = [await server.call("review", providers=["grok"])]
        for number in range(2, pages[0].fields["pages"] + 1):
            pages.append(
                await server.call("get-result", jobId=pages[0].fields["jobId"], page=number)
            )
    assert len(pages) > 3
    findings = [each for page in pages for each in page.fields["findings"]]
    assert sorted(each["title"] for each in findings) == titles
    texts = [page.text.partition("\n")[2] for page in pages]
    assert all(text.startswith("### ") for text in texts[1:] if text)
    assert all(title in "".join(texts) for title in titles)


async def test_edits_come_in_pages_where_the_host_would_cut_a_chunk(world, mock):
    world.install("gemini")
    text = big_text(24_000)
    parts = {f"{n}.txt": text[n * 4000 :][:4000].strip() for n in range(6)}
    blocks = [f"**FILE: {name}:1**\n```\nOLD:\nNEW:\n{new}\n```" for name, new in parts.items()]
    mock.script = lambda request: say("\n".join(blocks))
    async with world.serve(entry_point("ask-gemini-mcp"), host="codex-mcp-client") as server:
        pages = [await server.call("ask-gemini-edit", prompt="Write them.")]
        while "next" in pages[-1].fields:
            job_id = pages[0].fields["jobId"]
            pages.append(await server.call("get-result", jobId=job_id, page=len(pages) + 1))
    assert {e["file"]: e["newCode"] for page in pages for e in page.fields["edits"]} == parts
    assert not any("cacheKey" in page.fields for page in pages)
    assert max(len(page.text) for page in pages) < 10_000


async def test_split_servers_hand_out_jobs_that_any_server_gives_in_their_own_shape(world):
    install_agy(world)
    async with (
        world.serve(entry_point("ask-ollama-mcp")) as ollama,
        world.serve(entry_point("antigravity-mcp")) as agy,
    ):
        assert "get-result" in ollama.tools.keys() & agy.tools.keys()
        await agy.call("ask_antigravity", prompt="[[say:Plain.]]", background=True)
        await ollama.call("ask-ollama", prompt="[[say:Shaped.]]", background=True)
        shaped, plain = (job["jobId"] for job in (await ollama.call("get-result")).fields["jobs"])
        assert (await agy.call("get-result", jobId=shaped)).fields["response"] == "Shaped."
        result = await ollama.call("get-result", jobId=plain)
    assert result.text.startswith("Plain.\n\n[The model browsed natively")
    assert "structuredContent" not in result
