"""`continueFrom`."""

import json
import shutil
import threading

import pytest
import trio

from askllm import InvalidInputError, QuotaError, RefusedError
from tests.mock import big_text, say


def in_turn(mock, *answers):
    """A replay quotes earlier prompts, so the directives cannot be in them."""
    mock.script = lambda request: answers[min(len(mock.asked()), len(answers)) - 1]


async def test_codex_begins_gemini_challenges_and_the_terminal_goes_on(world, mock):
    world.install("codex", "gemini")
    world.write("a.py", "shared_counter += 1\n")
    replies = {"openai": "Use a lock.", "gemini": "A lock is too slow.", "ollama": "Measure it."}
    mock.script = lambda request: say(replies[request.vendor])
    async with world.serve() as server:
        first = await server.ask("codex", "Is this safe?", files=["a.py"])
        second = await server.ask("gemini", "Challenge that.", continueFrom=first.fields["jobId"])
    heard = mock.asked("gemini")[-1].text
    order = ["Is this safe?", "Use a lock.", "Challenge that.", "shared_counter += 1"]
    assert sorted(order, key=heard.index) == order
    assert second.fields["context"]["sent"][0]["path"] == "a.py"
    assert "warnings" not in second.fields

    world.write("a.py", "with lock: shared_counter += 1\n")
    done = world.run("ask", "--continue", "-p", "ollama", "Who is right?")
    heard = mock.asked("ollama")[-1].prompt
    order = ["Use a lock.", "Challenge that.", "A lock is too slow.", "Who is right?", "with lock:"]
    assert sorted(order, key=heard.index) == order
    assert done.stdout == "Measure it.\n"
    assert "Changed since the earlier turn, and sent as it is now: a.py." in done.stderr

    done = world.run("ask", "Go on.", f"--continue={second.fields['jobId']}", "--json")
    assert json.loads(done.stdout)["provider"] == "gemini"
    assert "Measure it." not in mock.asked("gemini")[-1].text


async def test_a_native_session_is_used_until_it_has_moved_on_or_is_gone(world, mock):
    world.install("claude")
    async with world.connect() as llm:
        first = await llm.ask("My first words.", provider="claude")
        second = await llm.ask("My second words.", continue_from=first.job_id)
        assert second.session_id == first.session_id
        assert "My first words." in mock.asked()[-1].text
        assert "<earlier-" not in mock.asked()[-1].text

        await llm.ask("Another branch.", continue_from=first.job_id)
        assert "My first words." in mock.asked()[-1].text
        assert "My second words." not in mock.asked()[-1].text

    shutil.rmtree(world.home / ".claude/projects")
    async with world.connect() as llm:
        third = await llm.ask("Still there?", continue_from=second.job_id)
    assert "is gone, so its conversation was replayed" in third.warnings[0]
    assert all(f"My {n} words." in mock.asked()[-1].text for n in ("first", "second"))


async def test_a_named_session_that_the_cli_cannot_find_goes_on_under_its_id(world, mock):
    world.install("claude")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        session = (await llm.ask("My first words.", provider="claude")).session_id
    shutil.rmtree(world.home / ".claude/projects")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        for words in ("My second words.", "My third words."):
            answer = await llm.ask(words, provider="claude", session_id=session)
            assert answer.session_id == session
            assert "its conversation was replayed" in answer.warnings[0]
    order = ["My first words.", "My second words.", "My third words."]
    assert sorted(order, key=mock.asked()[-1].text.index) == order


async def test_turns_that_named_a_session_are_part_of_the_conversation(world, mock):
    async with world.connect() as llm:
        first = await llm.ask("My first words.", provider="ollama", session_id="")
        second = await llm.ask("My second words.", provider="ollama", session_id=first.session_id)
        other = await llm.ask("Challenge that.", provider="grok", continue_from=second.job_id)
        assert all(f"My {n} words." in mock.asked()[-1].text for n in ("first", "second"))
        assert not other.warnings

        await llm.ask("Another branch.", continue_from=first.job_id)
        assert "My second words." not in mock.asked()[-1].text

        await llm.history.store.clear()
        third = await llm.ask("My third words.", provider="ollama", session_id=first.session_id)
        other = await llm.ask("And that.", provider="grok", continue_from=third.job_id)
    assert other.warnings == ("The replay was shortened: its first turns are no longer stored.",)


async def test_a_turn_that_waited_follows_the_one_that_it_waited_for(world, mock):
    gate = threading.Event()
    async with world.connect() as llm:
        session = (await llm.ask("My first words.", provider="ollama", session_id="")).session_id
        mock.script = lambda request: gate.wait(60) and say("ok")
        for words in ("My second words.", "My third words."):
            last = (await llm.submit(words, provider="ollama", session_id=session)).id
            await llm.service.follow(last, deadline=0)
        while not await llm.history.store.brief(last):  # noqa: ASYNC110
            await trio.sleep(0.02)
        gate.set()
        await llm.service.follow(last)
        await llm.ask("Challenge that.", provider="grok", continue_from=last)
    assert all(f"My {n} words." in mock.asked()[-1].text for n in ("first", "second", "third"))


async def test_a_repeated_follow_up_joins_the_one_in_the_session(world, mock):
    async with world.serve() as server:
        first = (await server.ask("ollama", "hi", sessionId="")).fields
        arguments = {"continueFrom": first["jobId"], "background": True}
        once, twice = [await server.ask("ollama", "[[stall]]", **arguments) for _ in range(2)]
    assert once.fields["jobId"] == twice.fields["jobId"]


@pytest.mark.parametrize("session", [{}, {"sessionId": ""}])
async def test_a_follow_up_after_an_edit_is_no_repeat(world, mock, session):
    world.write("a.py", "before\n")
    async with world.serve() as server:
        first = (await server.ask("ollama", "hi", files=["a.py"], **session)).fields
        arguments = {"continueFrom": first["jobId"], "background": True}
        once = await server.ask("ollama", "[[stall]]", **arguments)
        world.write("a.py", "after\n")
        twice = await server.ask("ollama", "[[stall]]", **arguments)
    assert once.fields["jobId"] != twice.fields["jobId"]


async def test_a_dry_run_does_not_use_up_the_session(world, mock):
    async with world.connect() as llm:
        first = await llm.ask("hi", provider="ollama", session_id="")
        await llm.ask("And?", continue_from=first.job_id, dry_run=True)
        second = await llm.ask("And?", continue_from=first.job_id)
    assert second.session_id == first.session_id


async def test_a_replay_that_is_shortened_says_so(world, mock):
    in_turn(mock, say("The oldest answer."), "[[big:900000]]", "ok")
    async with world.connect() as llm:
        first = await llm.ask("One.", provider="grok")
        second = await llm.ask("Two.", continue_from=first.job_id)
        third = await llm.ask("Three.", continue_from=second.job_id)
    heard = mock.asked()[-1].prompt
    assert not second.warnings
    assert third.warnings == (
        "The replay was shortened to fit: the middle of its last turn is left out.",
        "The replay was shortened to fit: its oldest turn is left out.",
    )
    assert len(heard) < 401_000
    assert all(part in heard for part in ("Two.", big_text(99), big_text(900_000)[-99:], "Three."))
    assert "The oldest answer." not in heard


async def test_a_panel_is_replayed_with_the_files_that_are_left(world, mock):
    world.write("kept.py", "still_here = 1\n")
    gone = world.write("gone.py", "removed = 1\n")
    mock.script = lambda request: say(f"The view of {request.vendor}.")
    async with world.connect() as llm:
        panel = await llm.ask_many("Look at @gone.py", providers="ollama,grok", files="kept.py")
        gone.unlink()
        answer = await llm.ask("Sum up.", provider="grok", continue_from=panel.job_id)
    heard = mock.asked()[-1].prompt
    assert all(part in heard for part in ("view of ollama", "view of xai", "still_here"))
    assert answer.warnings == ("Part of an earlier turn, but no longer to be had: gone.py.",)


async def test_what_cannot_be_carried_on_is_refused(world, mock):
    world.write("private/.askllm.toml", 'providers = ["ollama"]')
    async with world.connect() as llm:
        private = await llm.ask("hi", provider="ollama", workspace="private", session_id="")
        with pytest.raises(QuotaError):
            await llm.ask("[[quota]]", provider="grok")
        failed, _ = await llm.history.recent(None, 2)
        running = (await llm.submit("[[stall]]", provider="ollama")).id
        await llm.service.follow(running, deadline=0)
        for words, arguments in {
            "There is no job": {"continue_from": "job-nonesuch"},
            "has no answer": {"continue_from": failed.id},
            "is still running": {"continue_from": running},
            "exclude each other": {"continue_from": private.job_id, "session_id": "x"},
        }.items():
            with pytest.raises(InvalidInputError, match=words):
                await llm.ask("Go on.", **arguments)
        with pytest.raises(RefusedError, match="may not be asked"):
            await llm.ask("Go on.", provider="grok", workspace=".", continue_from=private.job_id)
    assert not any("Go on." in request.prompt for request in mock.asked())


async def test_a_replay_goes_on_from_the_seat_that_answered_and_lists_piped_text(world, mock):
    world.write("a.py", "value = 1\n")
    async with world.connect(XAI_API_KEY="") as llm:
        panel = await llm.ask_many("Right?", providers=["grok@xai-api", "ollama"], files=["a.py"])
        answer = await llm.ask("And this?", piped="a log", continue_from=panel.job_id)
    assert answer.provider == "ollama"
    assert [entry.path for entry in answer.context.sent] == ["<stdin>", "a.py"]
    assert all(words in mock.asked()[-1].text for words in ("Right?", "a log", "value = 1"))
