"""What keeping a process could break, shown unbroken on the real CLIs."""

import json
import shutil
import signal
from contextlib import asynccontextmanager

import psutil
import pytest
import trio
from attrs import evolve

from askllm.core.question import Question
from tests.providers.paths import WARM_SEATS, Starts, Witness
from tests.providers.test_processes import alive, descendants
from tests.support.world import eventually

LOGINS = {
    "claude": (".claude/.credentials.json", "{}"),
    "gemini": (".gemini/oauth_creds.json", '{"refresh_token": "made-up"}'),
    "grok@grok-cli": (".grok/auth.json", "{}"),
}
OTHER_MODELS = {
    "claude": "claude-sonnet-4-6",
    "gemini": "gemini-3.8-flash",
    "grok@grok-cli": "grok-4.6",
}

each_seat = pytest.mark.parametrize("seat", WARM_SEATS)


@asynccontextmanager
async def warmed(world, seat, **env):
    async with world.serve(**env) as server:
        witness = Witness(world, server, seat)
        await witness.warm_up()
        yield witness


def kill_kept(witness):
    for pid in witness.starts.living:
        psutil.Process(pid).kill()


async def begin_call(server, seat, prompt):
    provider, _, harness = seat.partition("@")
    arguments = {"provider": provider, "harness": harness or None, "prompt": prompt}
    return await server.begin("tools/call", {"name": "ask-llm", "arguments": arguments})


def read_call(seat, path):
    tool = "Read" if seat == "claude" else "read_file"
    key = "target_file" if seat == "grok@grok-cli" else "file_path"
    return f"[[tool:{tool} {json.dumps({key: str(path)})}]]"


@each_seat
async def test_a_call_sees_todays_files_and_nothing_of_the_last_call(world, mock, seat):
    # Claude reads no instruction file in safe mode, but is told the repository's status.
    instructions = {"gemini": "GEMINI.md", "grok@grok-cli": "AGENTS.md"}.get(seat)
    world.run_program(["git", "init"])
    trust = f'[folders."{world.project}"]\ntrusted = true\ndecided_at = 1\n'
    world.write(world.home / ".grok/trusted_folders.toml", trust)
    world.write(world.home / ".grok/config.toml", "[memory]\nenabled = true\n")

    async with warmed(world, seat, ASK_LLM_BROWSE="native") as witness:
        for word, earlier in [("walnut", "hazelnut"), ("almond", "walnut"), ("pecan", "almond")]:
            (world.project / f"rule-{earlier}").unlink(missing_ok=True)
            world.write(instructions or f"rule-{word}", f"rule-{word}")
            notes = world.write("notes.txt", f"note-{word}")
            mock.requests.clear()
            result = await witness.ask(f"prompt-{word} {read_call(seat, notes)}")

            assert witness.was_warm
            assert f"note-{word}" in result.fields["response"]
            assert f"rule-{word}" in str(mock.asked()[0].body)
            assert not any(earlier in str(request.body) for request in mock.asked())
            assert result.fields["usage"]["outputTokens"] == 14  # this turn's two requests
    assert not list(world.home.glob(".grok/memory*/**/*.md"))


@each_seat
async def test_another_model_folder_or_schema_is_honoured(world, mock, seat):
    starts = Starts(world, seat)
    provider, _, harness = seat.partition("@")
    other = world.write(world.home / "elsewhere/file.txt", "").parent
    usual = Question(
        provider=provider, harness=harness or None, prompt="hi", workspace=world.project
    )
    schema = {"type": "object", "properties": {"walnut": {"type": "string"}}}
    unusual = evolve(usual, model=OTHER_MODELS[seat], workspace=other, output_schema=schema)

    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        for question in (usual, usual, evolve(usual, workspace=other), unusual, unusual):
            await llm.router.ask(question)
            assert str(question.workspace) in str(mock.asked()[-1].body)
        known = starts.pids
        for question in (usual, unusual):
            answer = await llm.router.ask(question)
            request = mock.asked()[-1]
            assert (answer.model == request.model == OTHER_MODELS[seat]) == (question is unusual)
            assert (str(other) in str(request.body)) == (question is unusual)
            if seat != "gemini":  # which takes no schema
                assert ("walnut" in str(request.body)) == (question is unusual)
        assert starts.pids == known


@pytest.mark.parametrize("seat", ["claude", "grok@grok-cli"])
async def test_the_model_is_offered_the_same_tools_on_both_paths(world, mock, seat):
    starts = Starts(world, seat)
    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        for _ in range(3):
            await llm.ask("hello", provider=seat)
    cold, _, warm = mock.asked()
    assert len(starts.pids) == (2 if seat == "claude" else 1)  # Grok keeps its first process
    assert len(cold.body["tools"]) == 3
    assert warm.body["tools"] == cold.body["tools"]


async def test_grok_honours_another_effort_and_never_swaps_an_unknown_model(world, mock):
    async with warmed(world, "grok@grok-cli") as witness:
        await witness.ask("hello", reasoningEffort="low")
        assert mock.asked()[-1].body["reasoning"]["effort"] == "low"

    mock.requests.clear()
    env = {"ASK_LLM_WARM": "all", "ASK_GROK_HARNESS": "grok-cli", "ASK_GROK_MODEL": "nope-1"}
    known = witness.starts.pids
    async with world.serve(**env) as server:
        await eventually(lambda: witness.starts.pids != known)
        assert (await server.ask("grok", "hello")).error_kind == "model"
    assert mock.asked() == []


@each_seat
async def test_a_cancel_stops_its_request_and_spares_its_neighbour(world, mock, seat):
    release = world.home / "release"

    def hold_the_neighbour(request):
        if "neighbour" in request.prompt:
            trio.run(eventually, release.exists)
        return request.prompt

    async with warmed(world, seat) as witness:
        server, known = witness.server, witness.starts.pids
        mock.script = hold_the_neighbour
        doomed = await begin_call(server, seat, "[[delay:300]]")
        (request,) = await eventually(mock.asked)
        assert witness.starts.pids == known
        neighbour = await begin_call(server, seat, "neighbour [[say:spared]]")
        await eventually(lambda: len(mock.asked()) == 2)
        assert witness.starts.pids == known  # Claude has a spare, and the others share a process

        await server.cancel(doomed)
        await eventually(lambda: request.abandoned)
        release.touch()
        fields = (await server.reply_to(neighbour))["result"]["structuredContent"]
        assert (fields["response"], fields["status"]) == ("spared", "complete")
        await eventually(lambda: all(r.abandoned for r in mock.requests if "delay" in r.prompt))

        assert (await witness.ask("after")).fields["response"] == "ok"
        assert witness.was_warm or seat != "gemini"
        assert len(mock.asked()) == 3


@each_seat
async def test_a_kill_costs_a_cold_start_when_idle_and_never_repeats_a_turn(world, mock, seat):
    async with warmed(world, seat) as witness:
        kill_kept(witness)
        assert (await witness.ask("hello")).fields["response"] == "ok"
        assert len(mock.asked()) == 1
        await witness.warm_up()

        arguments = {"provider": seat.partition("@")[0], "prompt": "[[say:So far]][[stall]]"}
        arguments["harness"] = seat.partition("@")[2] or None
        params = {"name": "ask-llm", "arguments": arguments, "_meta": {"progressToken": 1}}
        call = await witness.server.begin("tools/call", params)
        await eventually(lambda: "So far" in str(witness.server.notifications))
        kill_kept(witness)
        fields = (await witness.server.reply_to(call))["result"]["structuredContent"]

        assert (fields["status"], fields["response"]) == ("partial", "So far")
        assert "ended by signal 9" in fields["warnings"][0]
        assert len(mock.asked()) == 2


@each_seat
async def test_an_upgrade_a_login_or_a_remade_folder_ends_the_kept_process(world, seat):
    provider, _, harness = seat.partition("@")
    starts, folder = Starts(world, seat), world.write("app/file.txt", "").parent
    question = Question(provider=provider, harness=harness or None, prompt="hi", workspace=folder)
    login, content = LOGINS[seat]

    def remake_folder():
        shutil.rmtree(folder)
        folder.mkdir()

    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        for change in (
            starts.reinstall,
            lambda: world.write(world.home / login, content),
            remake_folder,
        ):
            await llm.router.ask(question)
            await llm.router.ask(question)
            await llm.router.ask(question)
            old = [*map(psutil.Process, starts.living)]
            await llm.router.ask(question)
            assert starts.pids[-1] == old[-1].pid
            change()
            assert (await llm.router.ask(question)).text == "ok"
            await eventually(lambda old=old: not alive(old))


@pytest.mark.parametrize(("seat", "kept"), [("claude", 2), ("gemini", 1)])
async def test_the_same_processes_serve_any_project_until_the_login_changes(world, seat, kept):
    starts, (login, content) = Starts(world, seat), LOGINS[seat]
    tool = {"claude": "mcp__project__read", "gemini": "mcp_project_read"}[seat]
    prompt = f'[[tool:{tool} {{"path": "notes.txt"}} ]]'
    async with world.connect() as llm:
        for name in ("walnut", "almond", "pecan", "cashew"):
            folder = world.write(f"../{name}/notes.txt", f"note-{name}").parent.resolve()
            question = Question(provider=seat, prompt=prompt, workspace=folder)
            assert f"note-{name}" in (await llm.router.ask(question)).text
        old = starts.pids
        assert len(old) == kept
        world.write(world.home / login, content)
        assert "note-cashew" in (await llm.router.ask(question)).text
        await eventually(lambda: not {*old} & {*starts.living})


async def test_a_gemini_session_that_moves_between_kept_processes_loses_no_turn(world, mock):
    world.install("gemini")
    models = ["gemini-3.1-pro-preview", "gemini-3.8-flash"] * 2
    async with world.connect() as llm:
        session = ""
        for turn, model in enumerate(models):
            prompt = f"[[say:turn {turn}]]"
            answer = await llm.ask(prompt, provider="gemini", model=model, session_id=session)
            session = answer.session_id
    assert [request.model for request in mock.asked()] == models
    assert {"turn 0", "turn 1", "turn 2"} <= set(mock.asked()[-1].text.splitlines())


async def test_all_warms_without_asking_and_leaves_nothing_after_sigkill(world, mock):
    starts = [Starts(world, seat) for seat in WARM_SEATS]
    async with world.serve(ASK_LLM_WARM="all", ASK_GROK_HARNESS="grok-cli") as server:
        await eventually(lambda: all(each.pids for each in starts))
        for seat in WARM_SEATS:
            witness = Witness(world, server, seat)
            await witness.ask("hello")
            assert witness.was_warm
        assert len(mock.asked()) == 3
        assert all("hello" in request.text for request in mock.requests if request.vendor)

        kept = descendants(server)
        assert len(kept) >= 6  # each CLI, and its lifeline
        server.process.send_signal(signal.SIGKILL)
        await eventually(lambda: not alive(kept))


async def test_all_passes_over_whoever_may_not_be_asked(world):
    world.write(".askllm.toml", 'providers = ["claude", "grok"]')
    starts = {seat: Starts(world, seat) for seat in WARM_SEATS}
    async with world.connect(
        ASK_LLM_WARM="all", ASK_GROK_HARNESS="grok-cli", CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="1"
    ) as llm:
        await llm.ask("hello", provider="grok")
    assert [seat for seat in starts if starts[seat].pids] == ["grok@grok-cli"]


def test_a_one_shot_command_warms_nothing_and_saves_its_session(world):
    others = Starts(world, "gemini")
    world.stand_in(
        "claude",
        """
        open("starts", "a").write("x")
        print(json.dumps({"type": "system", "subtype": "init", "session_id": "one"}))
        print(json.dumps({"type": "result", "subtype": "success", "result": "ok"}), flush=True)
        time.sleep(0.2)
        open("saved", "w").close()
        """,
    )
    done = world.run(
        "ask", "--provider", "claude", "hello", ASK_LLM_WARM="all", ASK_LLM_BROWSE="native"
    )
    assert done.returncode == 0, done.stderr
    assert ((world.project / "starts").read_text(), others.pids) == ("x", [])
    assert (world.project / "saved").exists()


async def test_the_answer_precedes_the_exit_but_the_next_turn_does_not(world):
    world.stand_in(
        "claude",
        """
        session = "d4aac61c-dec2-7350-aa64-4e4839829fdb"
        resumed = "--resume" in sys.argv
        text = "saved" if os.path.exists("saved") else "unsaved"
        print(json.dumps({"type": "system", "subtype": "init", "session_id": session}))
        print(json.dumps({"type": "result", "subtype": "success", "result": text}), flush=True)
        while not os.path.exists("answered"):
            time.sleep(0.01)
        time.sleep(0 if resumed else 0.3)
        open("saved", "w").close()
        """,
    )
    async with world.connect(ASK_LLM_WARM="off", ASK_LLM_BROWSE="native") as llm:
        first = await llm.ask("hello", provider="claude")
        world.write("answered", "")
        second = await llm.ask("again", provider="claude", session_id=first.session_id)
    assert (first.text, second.text) == ("unsaved", "saved")
