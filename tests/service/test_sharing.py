"""Several callers in one process, whose own folder and environment are none of theirs."""

import contextlib
import json
import shutil
import subprocess

import pytest
import trio

import askllm
from askllm.core import limits
from askllm.core.requests import AskRequest, Host, PingRequest
from askllm.providers.pool import IDLE_SECONDS
from askllm.service import running_job
from askllm.service.sharing import MOST_IDLE, Backends
from askllm.system import locks
from askllm.system.tasks import background_tasks
from tests.support.world import eventually

SLOW = "[[say:Half]][[stall]]"


class Shared:
    def __init__(self, world, tasks):
        self.world = world
        self.backends = Backends(tasks)

    def caller(self, folder=None, **env):
        return self.backends.open_service(self.world.env | env, folder or self.world.project)


@contextlib.asynccontextmanager
async def sharing(world):
    with contextlib.chdir("/"):
        async with background_tasks() as tasks:
            yield Shared(world, tasks)


async def submit(service, prompt, provider="grok", **fields):
    request = AskRequest(prompt=prompt, provider=provider, **fields)
    return await service.submit(request, service.caller(host=Host("any")))


async def ask(service, prompt="hi", **fields):
    return (await service.follow((await submit(service, prompt, **fields)).id)).unwrap()


async def left_in_background(shared, **env):
    async with shared.caller(**env) as host:
        job = await submit(host, SLOW)
        host.detach(job.id)
        await eventually(lambda: shared.world.mock.asked())
    return job


async def test_each_caller_has_its_own_key_usage_and_repeats(world, mock):
    async with (
        sharing(world) as shared,
        shared.caller() as one,
        shared.caller(GIT_DIR="x", ASK_LLM_PANEL="ollama") as alike,
        shared.caller(XAI_API_KEY="another-key") as other,
    ):
        assert len(shared.backends.open) == 2
        for service in (one, alike, other):
            job = await submit(service, "hi")
            assert not job.is_repeat
            assert (await submit(service, "hi")).is_repeat
            await service.follow(job.id)
            assert service.totals.by_provider["grok"].calls == 1
    keys = [request.headers["Authorization"].split()[1] for request in mock.asked()]
    assert keys == [world.env["XAI_API_KEY"]] * 2 + ["another-key"]


async def test_callers_that_share_keep_their_own_files_and_rules(world, mock):
    strict = world.write(world.home / "strict/.askllm.toml", 'providers = ["ollama"]\n').parent
    world.write(strict / "a.py", "of_strict = 1\n")
    world.write("a.py", "of_project = 1\n")
    world.stand_in("gemini", "print('1.0')")
    async with sharing(world) as shared, shared.caller() as one, shared.caller(strict) as other:
        await ask(one, files="a.py")
        await ask(other, provider="ollama", files="a.py")
        with pytest.raises(askllm.RefusedError):
            await ask(other)
        with pytest.raises(askllm.InvalidInputError, match="outside"):
            await ask(one, workspace=strict)
        ping = PingRequest(provider="gemini")
        assert ".askllm.toml" in await other.run(ping, other.caller())
        with pytest.raises(askllm.InvalidInputError, match=r"latest are job-\w+\.$"):
            await one.follow("job_none")
    sent = [json.dumps(request.body) for request in mock.asked()]
    assert [("of_project" in one, "of_strict" in one) for one in sent] == [(1, 0), (0, 1)]


async def test_a_caller_whose_folder_is_gone_works_nowhere_else(world, mock):
    async with sharing(world) as shared, shared.caller() as service:
        shutil.rmtree(world.project)
        for fields in ({}, {"files": "etc/hostname"}):
            with pytest.raises(askllm.InvalidInputError, match="no longer exists"):
                await ask(service, **fields)
    assert not mock.asked()


async def test_gits_variables_are_the_callers_own(world, mock):
    env = {"GIT_DIR": "../apart.git", "GIT_INDEX_FILE": str(world.project / "../apart.git/next")}
    world.write("a.py", "in_the_hooks_index = 1\n")
    for arguments in (["init", "-q"], ["config", "core.bare", "false"], ["add", "a.py"]):
        await trio.run_process(
            ["git", *arguments], env=world.env | env, cwd=world.project, stderr=subprocess.DEVNULL
        )
    async with sharing(world) as shared, shared.caller() as plain, shared.caller(**env) as hook:
        await ask(hook, diff="staged")
        with pytest.raises(askllm.InvalidInputError, match="not in a git repository"):
            await ask(plain, diff="staged")
        assert len(shared.backends.open) == 1
    assert "in_the_hooks_index" in json.dumps(mock.asked()[0].body)


async def test_a_callers_token_is_scrubbed_from_errors(world, mock):
    mock.refuse = lambda request: (400, {"error": {"message": "no: plain-old-token"}})
    async with sharing(world) as shared, shared.caller(GH_TOKEN="plain-old-token") as service:
        with pytest.raises(askllm.AskError, match=r"no: \[REDACTED"):
            await ask(service)


def telling(world, name, package):
    """Puts a vendor's own CLI on PATH. Gives the values of OF_PROJECT that a call's runs had."""
    seen = world.home / "seen"
    code = f"open({str(seen)!r}, 'a').write(os.environ.get('OF_PROJECT', '-')); sys.exit(1)"
    script = world.stand_in(name, code)
    script.symlink_to(script.rename(world.write(world.home / f"node_modules/{package}/cli", "")))
    world.env |= {"OF_PROJECT": "x", "ASK_LLM_BROWSE": "native", "ASK_LLM_WARM": "off"}

    async def seen_by(service, **fields):
        seen.write_text("")
        with pytest.raises(askllm.AskError):
            await ask(service, provider=name, **fields)
        return set(seen.read_text())

    return seen_by


async def test_only_a_seat_that_writes_gets_the_whole_environment(world):
    seen_by = telling(world, "codex", "@openai/codex")
    async with sharing(world) as shared, shared.caller() as service:
        assert await seen_by(service, sandbox="read-only") == {"-"}
        assert await seen_by(service, sandbox="workspace-write") == {"x"}


async def test_a_workspace_that_signs_in_by_a_command_gets_the_whole_environment(world):
    seen_by, other = telling(world, "claude", "@anthropic-ai/claude-code"), world.home / "other"
    world.write(other / ".claude/settings.json", '{"apiKeyHelper": "vault read key"}')
    trust = {"projects": {str(other): {"hasTrustDialogAccepted": True}}}
    world.write(world.home / ".claude.json", json.dumps(trust))
    async with sharing(world) as shared, shared.caller(ASK_LLM_ROOTS=str(other)) as service:
        assert await seen_by(service) == {"-"}
        assert await seen_by(service, workspace=other) == {"x"}


async def test_a_wrapper_that_is_not_on_the_callers_path_gets_the_whole_environment(world):
    seen_by = telling(world, "claude", "@company/claude")
    (world.home / ".local/bin").mkdir(parents=True)
    (world.bin / "claude").rename(world.home / ".local/bin/claude")
    del world.env["ASK_LLM_PATH"]
    async with sharing(world) as shared, shared.caller(SHELL="/bin/false") as service:
        assert await seen_by(service) == {"x"}


async def test_waiting_for_a_job_ends_only_if_its_process_is_silent(world, mock, monkeypatch):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0.5)
    monkeypatch.setattr(running_job, "SAVE_EVERY", 0.02)
    async with sharing(world) as ours, sharing(world) as theirs, ours.caller() as terminal:
        job = await left_in_background(theirs)
        (backend,) = theirs.backends.open.values()
        await backend.jobs[job.id].announced.wait()
        with trio.move_on_after(1):
            await terminal.follow(job.id)
        monkeypatch.setattr(locks.Lock, "beat", lambda lock: None)
        with pytest.raises(askllm.UnavailableError, match="may be suspended"):
            await terminal.follow(job.id)


@pytest.mark.parametrize("history", ["1", "0"])
async def test_a_changed_config_holds_from_the_next_call(world, mock, configure, caplog, history):
    configure('[providers.grok]\nmodel = "old"\n')
    async with sharing(world) as shared, shared.caller(ASK_LLM_HISTORY=history) as service:
        job = await submit(service, "[[delay:0.2]]")
        configure('oops = 1\n[providers.grok]\nmodel = "new"\n')
        assert [(await ask(service, word)).model for word in ("a", "b")] == ["new", "new"]
        assert (await service.follow(job.id)).unwrap().model == "old"
        await trio.testing.wait_all_tasks_blocked()
        assert len(shared.backends.open) == (1 if history == "1" else 2)
        assert (await service.follow(job.id)).unwrap().model == "old"
    assert caplog.text.count("oops") == 1


async def test_idle_backends_close_and_only_a_few_stay(world, autojump_clock):
    async with sharing(world) as shared, shared.caller():
        for number in range(MOST_IDLE + 2):
            async with shared.caller(XAI_API_KEY=str(number)):
                pass
            await trio.sleep(1)
        keys = [identity.settings.environ["XAI_API_KEY"] for identity in shared.backends.open]
        assert keys == [world.env["XAI_API_KEY"], "2", "3", "4"]
        await trio.sleep(IDLE_SECONDS)
        assert len(shared.backends.open) == 1


async def test_a_backend_that_crashes_is_replaced(world):
    async def crash():
        raise ValueError

    async with sharing(world) as shared, shared.caller() as one:
        (backend,) = shared.backends.open.values()
        async with shared.caller(XAI_API_KEY="another-key") as other:
            backend.tasks.start_soon(crash)
            await eventually(lambda: backend not in shared.backends.open.values())
            assert [(await ask(service)).text for service in (one, other)] == ["ok", "ok"]


async def test_a_background_job_outlives_its_caller_and_another_cancels_it(world):
    async with sharing(world) as shared:
        job = await left_in_background(shared)
        shutil.rmtree(world.home / "state", ignore_errors=True)
        async with shared.caller(XAI_API_KEY="another-key") as terminal:
            with trio.move_on_after(0.05):  # to stop waiting does not end it
                await terminal.follow(job.id)
            assert (await terminal.follow(job.id, deadline=0)).status == "running"
            await terminal.cancel(job.id)
            assert (await terminal.follow(job.id)).status != "running"
            assert [one.id for one in await terminal.history.recent(world.project, 9)] == [job.id]


async def test_a_caller_that_leaves_takes_its_other_jobs(world):
    async with sharing(world) as shared, shared.caller() as staying:
        kept = await submit(staying, SLOW)
        async with shared.caller() as leaving:
            job = await submit(leaving, SLOW)
        assert (await staying.follow(job.id)).status != "running"
        assert (await staying.follow(kept.id, deadline=0)).status == "running"
        with pytest.raises(askllm.UnavailableError):
            await submit(leaving, "late")


async def test_a_caller_that_leaves_takes_a_call_that_still_collects(world, mock):
    world.stand_in("git", "time.sleep(600)")

    async def collecting(service):
        with pytest.raises(askllm.UnavailableError):
            await submit(service, "hi", diff="staged")

    async with sharing(world) as shared, trio.open_nursery() as calls:
        async with shared.caller() as leaving:
            (backend,) = shared.backends.open.values()
            calls.start_soon(collecting, leaving)
            await eventually(world.processes)
            assert backend.work == 1
        await eventually(lambda: not (backend.holders or world.processes()))
    assert not mock.asked()


async def test_a_history_in_memory_is_one_identitys_and_can_be_erased(world):
    world.env["ASK_LLM_HISTORY"] = "0"
    async with sharing(world) as shared:
        job = await left_in_background(shared)
        async with shared.caller(XAI_API_KEY="another-key") as other, shared.caller() as alike:
            for attempt in (other.follow, other.cancel):
                with pytest.raises(askllm.InvalidInputError, match=r"no job.*has none"):
                    await attempt(job.id)
            await alike.cancel(job.id)
            await alike.follow(job.id)
            assert await shared.backends.erase() == 1
            with pytest.raises(askllm.InvalidInputError, match="no job"):
                await alike.follow(job.id)
    assert not (world.home / "state").exists()


async def test_a_busy_caller_neither_holds_up_nor_crowds_out_another(world, mock, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_AT_ONCE", 1)
    monkeypatch.setattr("askllm.actors.worker._CAPACITY", 2)
    async with sharing(world) as shared, shared.caller() as busy, shared.caller() as other:
        for number in range(2):
            await submit(busy, f"{number} {SLOW}")
        await eventually(mock.asked)
        with pytest.raises(askllm.UnavailableError, match="already waiting"):
            await ask(busy)
        assert (await ask(other)).text == "ok"
