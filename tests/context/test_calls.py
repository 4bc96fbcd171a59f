"""Attached code on its whole way: tools, commands and the Python API, to the mock."""

import gc
import json
import re
import threading
import weakref
from functools import partial
from pathlib import Path

import pytest
import trio
import trio.testing

import askllm
from askllm.context import files
from askllm.core import limits
from askllm.features import attaching
from askllm.features.compare.wording import panel_fields, panel_text
from askllm.providers.ollama.provider import Ollama
from tests.context.made_up_keys import made_up, private_key
from tests.context.project import Project
from tests.support.terminal import run_on_terminal, unstyled
from tests.support.world import SEATS, eventually


async def test_every_provider_gets_the_code_which_is_read_once(project, world, mock, monkeypatch):
    world.install(*SEATS)
    head = project.commit({"a.py": "alpha = 1\n", "b.py": "beta = 1  # @c.py\n", "c.py": "gamma\n"})
    project.write({"a.py": "alpha = 2\n"})
    collect, collections = attaching.collect_within_budget, []

    async def counted(*arguments, **options):
        collections.append(await collect(*arguments, **options))
        return collections[-1]

    monkeypatch.setattr(attaching, "collect_within_budget", counted)
    async with world.connect() as llm:
        panel = await llm.ask_many("Why @b.py?", providers=SEATS, diff="working")
    assert (len(panel.answers), len(collections)) == (len(SEATS), 1)
    assert (panel.context.commit, [entry.path for entry in panel.context.sent]) == (
        head,
        ["a.py", "b.py"],
    )
    code = collections[0].render()
    # The grok CLI gets a word joiner after an `@`, lest it pull in the file.
    shown = [request for request in mock.asked() if code in request.text.replace("\u2060", "")]
    assert len(shown) >= len(SEATS)
    assert {request.vendor for request in shown} == {
        "openai",
        "anthropic",
        "gemini",
        "xai",
        "ollama",
    }
    assert not any("gamma" in request.text for request in mock.asked())


async def test_keys_never_reach_the_model_and_the_receipt_lists_each(project, world, mock):
    removed, added, untracked, named, moved = sets = [made_up(seed) for seed in range(5)]

    def text(keys):
        return "".join(f"{line}\n" for _, line, _ in keys)

    padding = "".join(f"a harmless line, number {number}\n" for number in range(400))
    project.commit(
        {"removed.py": text(removed), "added.py": "", "named.py": text(named).encode("utf-16")}
        | {"before.py": text(moved) + padding}
    )
    project.git("mv", "before.py", "after.py")
    project.write({"removed.py": "", "added.py": text(added), "untracked.py": text(untracked)})
    project.write({"after.py": padding})
    async with world.serve() as server:
        result = await server.ask("ollama", "Why?", diff="working", files=["named.py"])

    (request,) = mock.asked()
    assert 'path="after.py" note="was before.py"' in request.text
    assert len({kind for kind, _, _ in named}) >= 20
    for _, _, secret in (key for keys in sets for key in keys):
        assert secret not in request.text + json.dumps(result)
    listed = {tuple(entry.values()) for entry in result.fields["context"]["redactions"]}
    paths = ["removed.py", "added.py", "untracked.py", "named.py", "after.py"]
    assert listed == {
        (path, number, kind)
        for path, keys in zip(paths, sets, strict=True)
        for number, (kind, _, _) in enumerate(keys, 1)
    }
    assert "[Redacted: added.py:1 (Anthropic API key)" in result.text


async def test_the_middle_of_a_private_key_is_withheld_too(project):
    key = private_key()
    key[1:1] = [line for seed in range(1, 6) for line in private_key(seed)[1:5]]
    project.commit({"deploy.yml": "\n".join(f"  {line}" for line in key)})
    other = private_key(9)[1]
    project.write({"deploy.yml": "\n".join(f"  {line}" for line in [*key[:12], other, *key[13:]])})
    for found in (
        await project.collect(diff="working"),
        await project.collect(patch=project.git("diff")),
        await project.collect("deploy.yml:10-14"),
    ):
        assert not any(line in found.render() for line in [*key[1:-1], other])
        assert found.receipt.redactions


def test_piped_text_is_filtered_and_names_no_file(project, world, mock):
    kind, line, secret = made_up()[0]
    project.write({"a.py": "alpha\n"})
    done = world.run("ask", "-p", "ollama", "--json", "Why?", stdin=f"see @a.py\n{line}\n")
    assert mock.asked()[-1].prompt == 'Why?\n\nsee @a.py\nconnect("[REDACTED]")'
    redactions = json.loads(done.stdout)["context"]["redactions"]
    assert redactions == [{"path": "<stdin>", "line": 2, "kind": kind}]
    assert secret not in done.stdout + done.stderr


def test_the_command_line_takes_files_and_a_piped_patch(project, world, mock):
    project.commit({"a.py": "old\n", "b.py": "b\n", "[1].py": "c\n", ".env": "A=1\n"})
    project.write({"a.py": "néw\n"})
    patch = project.git("diff").encode("utf-16")  # as PowerShell pipes it
    options = ["-f", "b.py", "--diff", "-", "-f", "[1].py", "-f", ".env"]
    done = world.run("ask", "-p", "ollama", *options, "Why", "so?", stdin=patch)
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert re.fullmatch(
        r"\[Sent 25 bytes from .*: a.py, b.py, \[1].py]\n\[Left out: .env \(secret\)]\n",
        done.stderr,
    )
    assert mock.asked()[-1].prompt.startswith("Why so?\n\n")
    assert "1|-old\n1|+néw\n" in mock.asked()[-1].prompt


async def test_a_dry_run_calls_no_model(project, world, mock):
    head = project.commit({"a.py": "a\n", ".env": "A=1\n"})
    receipt = {
        "root": str(project.root),
        "commit": head,
        "sent": [{"path": "a.py", "bytes": 5}],
        "omitted": [{"path": ".env", "reason": "secret"}],
        "redactions": [],
    }
    async with world.serve() as server:
        one = await server.ask("ollama", "Why?", files=["."], dryRun=True)
        many = await server.call("multi-llm", prompt="@.", providers=["ollama"], dryRun=True)
    printed = world.run("compare", "-p", "ollama", "-f", ".", "--dry-run", "Why?")
    assert many.fields["context"] == receipt
    assert one.fields["context"] == receipt | {"browse": "none", "read": [], "refused": []}
    assert (one.fields["response"], one["isError"], many["isError"]) == ("", False, False)
    assert printed.returncode == 0
    for text in (one.text, many.text, printed.stdout):
        assert "Would send:\n- a.py (5 bytes)\n\nLeft out:\n- .env (secret)" in text
    assert mock.asked() == []


@pytest.mark.parametrize("command", [["ask"], ["compare"], ["ask", "--dry-run"]])
def test_a_files_name_cannot_restyle_the_terminal(project, world, command):
    project.write({"\x1b[5m[bold]\n.py": "a\n"})
    _, shown = run_on_terminal(world, *command, "-p", "ollama", "-f", ".", "Why?")
    assert "\x1b[5m" not in shown
    assert r"'\x1b[5m[bold]\n.py'" in unstyled(shown)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"diff": "mian"}, "'mian', which is no revision"),
        ({"diff": "HEAD..nope"}, "'nope', which is no revision"),
        ({"diff": "--output=x"}, "no revision"),
        ({"diff": "lonely"}, "no commit in common"),
        ({"diff": "working"}, "holds no changes"),
        ({"patch": ""}, "holds no changes"),
        ({"diff": "working", "workspace": "~/plain"}, "not in a git repository"),
        ({"files": ["a.py", "*.rs"]}, "'*.rs', which matches no file"),
        ({"files": [""]}, "matches no file"),
        ({"files": ["a\0\ud800"]}, "matches no file"),
        ({"files": ["../home/diary"]}, "outside the workspace"),
        ({"files": ["~/diary"]}, "outside the workspace"),
        ({"files": ["door/diary"]}, "outside the workspace"),
        ({"files": ["a.py:5-9"]}, "ends at line 1"),
        ({"files": ["a.py:9-5"]}, "counts upwards"),
        ({"files": ["*.py:1-2"]}, "only a single file"),
        ({"files": [".env"]}, "all was left out: .env (secret)"),
        ({"workspace": "a.py"}, "not a folder"),
        ({"workspace": "/usr"}, "ASK_LLM_ROOTS"),
        ({"roots": [Path("/")], "diff": "working"}, "too wide"),
        ({"workspace": "~", "files": ["diary"]}, "too wide"),
    ],
)
async def test_a_mistake_gets_one_sentence_and_no_model(project, world, mock, arguments, words):
    (project.root / "door").symlink_to(world.home)
    project.commit({"a.py": "a\n", ".env": "A=1\n"})
    project.git("branch", "lonely", project.git("commit-tree", "-m", "x", "HEAD^{tree}").strip())
    world.write(world.home / "diary", "x")
    world.write(world.home / "plain/a.py", "x")
    async with world.connect(ASK_LLM_ROOTS=str(world.home)) as llm:
        with pytest.raises(askllm.InvalidInputError, match=re.escape(words)) as raised:
            await llm.ask("Why?", provider="ollama", **arguments)
    assert not re.search(r"\n|\. [A-Z]", str(raised.value))
    assert mock.asked() == []


async def test_each_seat_gets_what_its_window_holds(project, world, mock, monkeypatch):
    async def context_limit(self, model):
        return {"tiny": 512}.get(model, 4096)

    monkeypatch.setattr(Ollama, "context_limit", context_limit)
    project.commit({"big.py": "big = 1\n" * 2000})
    project.write({"new.py": "new = 1\n" * 200})
    async with world.connect() as llm:
        seats = ["grok@xai-api", "ollama", "ollama:tiny"]
        panel = await llm.ask_many("Why?", providers=seats, files="big.py", diff="working")
    assert {r.vendor: ("big = 1" in r.text, "new = 1" in r.text) for r in mock.asked()} == {
        "xai": (True, True),
        "ollama": (False, True),
    }
    wide, narrow, tiny = panel_fields(panel)["results"]
    assert panel.context.omitted == ()
    assert "alsoOmitted" not in wide
    assert narrow["alsoOmitted"] == [{"path": "big.py", "reason": "size"}]
    assert "Left out for size: big.py." in panel_text(panel)
    assert "all was left out" in tiny["error"]


async def test_a_long_prompt_leaves_codex_room(project, world):
    project.write({"a.py": "a = 1\n" * 10_000, "b.py": "b\n"})
    async with world.connect() as llm:
        answer = await llm.ask("x" * 1_000_000, provider="codex", files="*.py", dry_run=True)
    assert [entry.path for entry in answer.context.sent] == ["b.py"]


async def test_code_is_fitted_to_a_real_models_window(project, world, ollama_server):
    project.write({"a.py": "answer = 42\n", "b.py": "total = total + 1\n" * 2000})
    async with world.connect(**ollama_server) as llm:
        answer = await llm.ask("Why?", provider="ollama", files="*.py", dry_run=True)
    assert [(entry.path, entry.reason) for entry in answer.context.omitted] == [("b.py", "size")]


async def test_code_is_fitted_to_the_embedded_models_window(project, world, local_model):
    project.write({"a.py": "answer = 42\n", "b.py": "total = total + 1\n" * 2000})
    async with world.connect() as llm:
        answer = await llm.ask("Why?", provider="local", files="*.py", dry_run=True)
    assert [(entry.path, entry.reason) for entry in answer.context.omitted] == [("b.py", "size")]


async def test_other_calls_are_answered_while_code_is_read(project, world, monkeypatch):
    project.write({"a.py": "a\n"})
    reading, resume, redact = threading.Event(), threading.Event(), files.redact

    def held_up(text):
        reading.set()
        assert resume.wait(60)
        return redact(text)

    monkeypatch.setattr(files, "redact", held_up)
    async with world.connect() as llm, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: llm.ask("@a.py", provider="ollama"))
        await eventually(reading.is_set)
        assert (await llm.ask("hi", provider="ollama")).text == "ok"
        resume.set()


async def test_a_workspace_may_be_a_subfolder_a_worktree_or_listed(project, world):
    project.commit({"app/a.py": "a\n"})
    tree, other = world.home / "tree", Project(world, world.home / "other")
    project.git("worktree", "add", "-q", str(tree))
    async with world.connect() as llm:
        for named, root in [("app", project.root / "app"), (tree, tree), ("", project.root)]:
            answer = await llm.ask("@.", provider="ollama", workspace=named)
            assert answer.context.root == str(root)
        with pytest.raises(askllm.InvalidInputError, match="outside"):
            await llm.ask("Why?", provider="ollama", workspace=other.root)
    async with world.connect(ASK_LLM_ROOTS="/nowhere:~/other") as llm:
        answer = await llm.ask("Why?", provider="ollama", workspace=other.root, dry_run=True)
    assert answer.context.root == str(other.root)


async def test_python_may_name_files_by_path_objects(world):
    file = world.write("a.py", "a = 1\n")
    async with world.connect() as llm:
        for named in (file, [file]):
            answer = await llm.ask("Well?", provider="ollama", files=named, dry_run=True)
            assert [entry.path for entry in answer.context.sent] == ["a.py"]


async def test_slow_diffs_do_not_hold_up_a_call_that_names_files(project, world, monkeypatch):
    project.commit({"a.py": "alpha = 1\n"})
    stuck = []

    async def never(*arguments):
        stuck.append(arguments)
        await trio.sleep_forever()

    monkeypatch.setattr("askllm.context.collect.find_changes", never)
    async with world.connect() as llm, trio.open_nursery() as calls:
        for _ in range(limits.COLLECTING_AT_ONCE + 1):
            calls.start_soon(partial(llm.ask, "Why?", provider="ollama", diff="working"))
        await eventually(lambda: len(stuck) == limits.COLLECTING_AT_ONCE)
        assert (await llm.ask("Why?", provider="ollama", files=["a.py"])).text == "ok"
        assert len(stuck) == limits.COLLECTING_AT_ONCE
        calls.cancel_scope.cancel()


async def test_an_ended_job_that_nobody_fetched_keeps_no_code(project, world):
    project.write({"a.py": "alpha = 1\n"})
    async with world.connect() as llm:
        call = partial(llm.submit, "Why?", provider="ollama", files=["a.py"], host="any")
        job = await call()
        held = weakref.ref(llm.service._running[job.id].steps)
        await eventually(lambda: llm.service._unclaimed)
        await trio.testing.wait_all_tasks_blocked()
        gc.collect()
        assert held() is None
        assert (await call()).id == job.id
        project.write({"a.py": "alpha = 2\n"})
        assert not (await call()).is_repeat


async def test_a_piped_diff_loses_its_secret_and_excluded_files(project, world, mock):
    project.commit({".askllm.toml": 'exclude = ["private/"]'})
    project.write({".env": "PIN=4711\n", "private/a.py": "hidden = 1\n", "b.py": "shown = 1\n"})
    project.git("add", "-A")
    async with world.connect() as llm:
        answer = await llm.ask("Why?", provider="ollama", piped=project.git("diff", "HEAD"))
        with pytest.raises(askllm.InvalidInputError, match=r"all was left out: \.env"):
            await llm.ask("Why?", provider="ollama", piped=project.git("diff", "HEAD", ".env"))
    (request,) = mock.asked()
    assert [word in request.text for word in ("4711", "hidden", "shown")] == [False, False, True]
    assert {(one.path, one.reason) for one in answer.context.omitted} == {
        (".env", "secret"),
        ("private/a.py", "excluded"),
    }
