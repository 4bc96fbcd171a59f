"""Record the fixtures of a new format, through the real commands, tools and hooks.

    pytest tests/store/formats/record.py -k database

To record what another checkout stores, such as a release's, set `CHECKOUT` and `LABEL`.
"""

import json

import pytest

from askllm.store.migrations import STEPS
from tests.features.review.scene import SEATS, finding, script
from tests.mock import say
from tests.pair.conftest import host  # noqa: F401
from tests.store.formats import stored
from tests.support import programs
from tests.support.servers import entry_point
from tests.support.stand_ins import install_agy

CHECKOUT = programs.ROOT
LABEL = ""  # follows the version in the fixture's name


@pytest.fixture(autouse=True)
def checkout(world):
    world.env["PYTHONPATH"] = str(CHECKOUT)


def new_fixture(kind, version, suffix):
    path = stored.HERE / f"{kind}-{version}{LABEL}{suffix}"
    assert not path.exists(), "A fixture is never rewritten: users have files like it."
    return path


def write(path, value):
    path.write_text(f"{json.dumps(value, indent=1, ensure_ascii=False)}\n", "utf-8")


async def test_database(world, mock):
    def run(status, *arguments, where=world):
        done = where.run(*arguments)
        assert done.returncode == status, done

    def reply(**by_vendor):
        mock.script = lambda request: by_vendor.get(request.vendor, say("Use a lock, café."))

    path = new_fixture("database", len(STEPS), ".sql")
    world.install("gemini", "codex")
    install_agy(world)
    worktree = stored.lay_out(world)
    reply()
    async with world.serve() as server:
        await server.ask("ollama", "Is this safe?", files=["a.py"], sessionId="")
    run(0, "ask", "-c", "Which lock?")
    run(0, "ask", "-p", "codex", "-m", "gpt-kept", "--session", "new", "Keep this thread.")
    run(0, "ask", "-p", "ollama", "Asked in a second worktree.", where=worktree)
    run(0, "ask", "-p", "ollama", "--dry-run", "-f", "a.py", "Only a rehearsal.")
    for status, script_ in ((3, "[[cap]]"), (1, "[[quota]]")):
        reply(ollama=script_)
        run(status, "ask", "-p", "ollama", "This one goes wrong.")
    for command in ("compare", "brainstorm"):
        for status, xai, ollama in (
            (0, "", ""),
            (3, "[[auth]]", "[[cap]]"),
            (1, *["[[auth]]"] * 2),
        ):
            reply(xai=xai, ollama=ollama)
            run(status, command, "-p", SEATS, "Tabs or spaces?")
    for status, xai, ollama in (
        (3, "[[auth]]", "[[auth]]"),
        (3, [finding()], "[[auth]]"),
        (0, [finding()], [finding(), finding(severity="low", title="No guard", line=2)]),
    ):
        script(world, xai=xai, ollama=ollama)
        run(status, "review", "-p", SEATS, "--diff", "HEAD", "--fresh")
    shown = json.loads(world.run("show", "last", "--json").stdout)
    reply()
    run(0, "ask", "-c", "Explain finding 1.")
    if not LABEL:  # the release has no such command
        run(0, "dismiss", shown["findings"][0]["fingerprint"], "Ids are ours.")
    edit = say("**FILE: a.py:1**\n```\nOLD:\ncounter += 1\nNEW:\npass\n```")
    async with world.serve(entry_point("ask-gemini-mcp")) as server:
        for script_ in (edit, f"{edit}[[cap]]", "[[auth]]"):
            reply(gemini=script_)
            await server.call("ask-gemini-edit", prompt="Remove it.")
    async with world.serve(entry_point("antigravity-mcp")) as server:
        for prompt in ("Say it plainly.", "[[timeout]]", "[[auth]]"):
            await server.call("ask_antigravity", prompt=prompt)
    write(path.with_suffix(".json"), stored.shown(world, world.run))
    path.write_text(stored.dump(world), "utf-8")


def test_pairing(world, host):  # noqa: F811
    def pair(*arguments, **more):
        done = world.run("pair", *arguments, **more)
        assert done.returncode == 0, done
        return done.stdout

    path = new_fixture("pairing", 1, ".json")
    pair("init", "--stdin", stdin="Totals include every item.")
    host.mark()
    pair("allow")
    host.fire("SessionStart")
    for name in stored.EDITED:
        host.edit(name)
    accepted, _ = json.loads(pair("status", "--json"))["openFindings"]
    pair("ack", accepted["hash"], "The first is a header.")
    pair("pause")
    write(path, {"files": stored.pairing_files(world), "status": stored.pairing_status(world)})
