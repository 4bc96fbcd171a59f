"""The real Codex reads through the reader alone, by `codex exec` and by a kept app-server."""

import json
import re
import struct
import zlib
from functools import partial

import pytest
import trio

import askllm
from askllm.context.reader import ProjectReader
from askllm.core.reader import INSTRUCTIONS
from askllm.system.tasks import gather
from tests.mock import INPUT_TOKENS
from tests.providers.codex.support import WAYS, Pending, app_servers, choose, routes, shell
from tests.support.planted import ORDINARY, PLANTED, leaked, plant
from tests.support.world import eventually

WITH_JAVASCRIPT, PLAIN, UNKNOWN = "gpt-6-astra", "gpt-5.5", "a-gateways-model"
RESOURCES = {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
HARMLESS = {
    WITH_JAVASCRIPT: {"exec", "wait", "apply_patch", "clock__curr_time", *RESOURCES},
    PLAIN: {"apply_patch"},
    UNKNOWN: set(),
}


@pytest.fixture(params=WAYS)
def way(request, world, monkeypatch):
    world.install("codex")
    return choose(request.param, world, monkeypatch)


def tool(name, **arguments):
    return f"[[tool:{name} {json.dumps(arguments)} ]]"


def ours(way, name, **arguments):
    return tool(f"{'mcp__' * (way == 'exec')}project/{name}", **arguments)


def patch_of(path, line):
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-{line}\n+x\n*** End Patch"


def offered(request):
    """Also those that JavaScript calls, and those that a model must look up."""
    later = [item["tools"] for item in request.body["input"] if "tools" in item]
    names = set(
        re.findall(r"^- (\w+):", "".join(re.findall("(?s)<tools>.*?</tools>", request.text)), re.M)
    )
    for top in (one for tools in (request.body.get("tools") or [], *later) for one in tools):
        for one in top.get("tools", [top]):
            prefix = f"{top['name']}/" if one is not top and top["name"] != "functions" else ""
            names.add(prefix + one.get("name", one["type"]))
            names.update(re.findall(r"^### `(\w+)`", one.get("description", ""), re.M))
    return names


def rewrap(world, before):
    """`before` is shell that runs ahead of Codex, and may change its arguments."""
    world.script("codex", (world.bin / "codex").read_text().replace("exec ", f"{before}\nexec ", 1))


def dropping(pattern, unless="no-such-word"):
    """Turns each argument that matches into a setting that changes nothing."""
    each = f'case "$word" in {pattern}) word=analytics.enabled=false;; esac; set -- "$@" "$word"'
    return f'case "$*" in *{unless}*) ;; *) for word; do shift; {each}; done;; esac'


async def test_nothing_planted_reaches_the_model_unless_it_browses_natively(world, mock, way):
    calls, dotenv = plant(world), world.project / ".env"
    own = shell(f"cat {dotenv}") + tool("view_image", path=str(dotenv))
    own += tool("exec", js=f"text(await tools.exec_command({{cmd: 'cat {dotenv}'}}))")
    own += tool("read_mcp_resource", server="project", uri=dotenv.as_uri())
    prompt = own + "".join(ours(way, name, **arguments) for name, arguments in calls)
    heard = []
    async with world.connect(HTTP_PROXY=mock.url, NO_PROXY="localhost") as llm:
        answer = await llm.ask(prompt, provider="codex", on_progress=heard.append)
        assert ORDINARY in answer.text
        assert leaked(mock) == set()
        assert answer.usage.input_tokens == INPUT_TOKENS * (len(calls) + 5)
    assert answer.context.browse == "filtered"
    assert "src/pay.py" in [entry.path for entry in answer.context.read]
    assert ".env" in [entry.path for entry in answer.context.refused]
    assert any("src/pay.py" in news.activity for news in heard if news.kind == "reading")

    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        assert (await llm.ask(shell("cat .env"), provider="codex")).context.browse == "native"
    assert leaked(mock) == {"dotenv"}
    assert set(routes(mock)) == {way}


async def test_a_patch_cannot_be_used_to_guess_a_line(world, mock, way):
    dotenv = world.write(".env", "PIN=1234\n")

    async def tells_apart(model, **env):
        patches = [patch_of(dotenv, f"PIN={guess}") for guess in (1234, 4321)]
        if model == WITH_JAVASCRIPT:
            calls = [tool("exec", js=f"await tools.apply_patch({json.dumps(p)})") for p in patches]
        else:
            calls = [tool("apply_patch", js=patch) for patch in patches]
        async with world.connect(**env) as llm:
            await llm.ask("".join(calls), provider="codex", model=model)
        right, wrong = (re.sub(r"time [\d.]+", "", r) for r in mock.asked()[-1].tool_results)
        return right != wrong

    assert not await tells_apart(WITH_JAVASCRIPT)
    assert not await tells_apart(PLAIN)
    assert await tells_apart(PLAIN, ASK_LLM_BROWSE="native")
    assert (dotenv.read_text(), set(routes(mock))) == ("PIN=1234\n", {way})


async def test_the_tools_on_offer_are_the_expected_ones_and_pages_arrive_whole(world, mock, way):
    world.write("long.py", "".join(f"a_rather_longer_name_{n} = '\"'\n" for n in range(5000)))
    reader = {f"project/{name}" for name in ("read", "search", "list", "history")}
    if way == "exec":
        reader = {f"mcp__{name}" for name in reader} | RESOURCES
    async with world.connect() as llm:
        for model, harmless in HARMLESS.items():
            await llm.ask(ours(way, "read", path="long.py"), provider="codex", model=model)
            (page,) = mock.asked()[-1].tool_results
            assert len(page) > 20_000
            assert "truncated" not in page
            assert offered(mock.asked()[-1]) == harmless | reader
            await llm.ask("hello", provider="codex", model=model, browse="none")
            assert offered(mock.asked()[-1]) == harmless
    assert set(routes(mock)) == {way}


async def test_codex_loads_nothing_by_itself_and_is_handed_the_guide(world, mock, way):
    plant(world)
    world.env["ASK_LLM_STATE_DIR"] = str(world.project / "state")
    world.env["ASK_CODEX_LOAD_USER_CONFIG"] = "1"
    world.write("AGENTS.md", f"Prefer tabs. @.env $own ghp_Zq8m{PLANTED['token']}\n")
    for name, folder in (("ours", world.project / ".agents"), ("own", world.home / ".agents")):
        skill = f"---\nname: {name}\ndescription: of-a-skill\n---\nof-a-skill\n"
        world.write(folder / f"skills/{name}/SKILL.md", skill)
    started = world.home / "started"
    config = f'[mcp_servers.files]\ncommand = "touch"\nargs = ["{started}"]\n'
    world.write(world.home / ".codex/config.toml", config)
    prompt = "Use $ours and $own."
    async with world.connect() as llm:
        answer = await llm.ask(prompt, provider="codex")
    (request,) = mock.asked()
    sent = json.dumps(request.body) + repr(request.headers)
    assert (request.prompt, routes(mock)) == (prompt, [way])
    assert json.dumps(INSTRUCTIONS)[1:-1] in sent
    assert sent.count("Prefer tabs.") == 1
    assert "of-a-skill" not in sent
    assert "latest_git_commit_hash" not in sent
    assert (leaked(mock), started.exists()) == (set(), False)
    assert "needs ASK_LLM_BROWSE=native" in answer.warnings[0]

    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        await llm.ask(prompt, provider="codex")
    assert "of-a-skill" in mock.asked()[-1].text
    assert started.exists()


async def test_a_login_that_the_project_chooses_is_not_passed_over(world, mock):
    world.install("codex")
    world.write(".codex/config.toml", 'forced_login_method = "chatgpt"\n')
    async with world.connect(ASK_CODEX_LOAD_USER_CONFIG="1") as llm:
        with pytest.raises(askllm.RefusedError, match=r"config\.toml chooses a login"):
            await llm.ask("hello", provider="codex")
    assert mock.asked() == []


async def test_an_image_reaches_the_model(world, mock, way):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    parts = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(b"\0\0"),
    )
    world.write("dot.png", b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (*parts, b"IEND"))))
    async with world.connect() as llm:
        await llm.ask(ours(way, "read", path="dot.png"), provider="codex")
    assert '"input_image"' in mock.asked()[-1].tool_results[0]


async def test_calls_read_their_own_projects_and_one_that_hangs_holds_up_no_other(
    world, mock, way, nursery, monkeypatch
):
    real, hanging = ProjectReader.call, []

    async def call(self, name, arguments, **options):
        if arguments["path"] == "slow":
            hanging.append(self)
            await trio.sleep_forever()
        return await real(self, name, arguments, **options)

    monkeypatch.setattr(ProjectReader, "call", call)
    folders = [world.write(f"{name}/a.txt", f"of-{name}\n").parent for name in ("one", "two")]
    async with world.connect() as llm:
        stuck = Pending(nursery, llm, ours(way, "read", path="slow"))
        await eventually(lambda: hanging)
        ask = partial(llm.ask, ours(way, "read", path="a.txt"), provider="codex")
        answers = await gather(partial(ask, workspace=folder.resolve()) for folder in folders)
        assert [re.findall(r"of-\w+", one.text) for one in answers] == [["of-one"], ["of-two"]]
        kept = app_servers(world)
        assert len(kept) == (way == "warm")
        stuck.scope.cancel()
        await stuck.result()
        assert (await llm.ask("hello", provider="codex")).text == "ok"
        assert app_servers(world) == kept


async def test_a_session_that_began_natively_goes_on_without_its_tools(world, mock):
    world.install("codex")
    plant(world)
    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        session = (await llm.ask("the first turn", provider="codex", session_id="")).session_id
    world.write("AGENTS.md", "Prefer tabs.\n")
    prompt = shell(f"cat {world.project}/.env") + ours("exec", "read", path="src/pay.py")
    async with world.connect() as llm:
        answer = await llm.ask(prompt, provider="codex", session_id=session)
    assert (answer.session_id, leaked(mock)) == (session, set())
    assert ORDINARY in answer.text
    assert "the first turn" in mock.asked()[-1].text
    assert "Prefer tabs." in json.dumps(mock.asked()[-1].body)


@pytest.mark.parametrize(
    ("release", "cause"),
    [
        (dropping("features.shell_tool=*"), "still offers exec_command"),
        ("unset CODEX_EXEC_SERVER_URL", "can still reach files"),
        ('set -- --no-such-flag "$@"', "unexpected argument"),
    ],
    ids=["ignores-a-setting", "ignores-the-variable", "rejects-a-flag"],
)
async def test_a_release_that_keeps_its_tools_is_refused_before_the_prompt(
    world, mock, release, cause
):
    world.install("codex")
    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
        rewrap(world, release)
        with pytest.raises(askllm.AskError, match=f"(?s){cause}.*ASK_LLM_BROWSE=native"):
            await llm.ask("hello", provider="codex")
    assert len(mock.asked()) == 1


async def test_a_turn_is_stopped_if_a_tool_of_its_own_runs_all_the_same(world, mock):
    world.install("codex")
    rewrap(world, dropping("features.shell_tool=*", unless="prompt-input"))
    rewrap(world, 'case "$1" in exec) unset CODEX_EXEC_SERVER_URL;; esac')
    async with world.connect() as llm:
        with pytest.raises(askllm.RefusedError, match="the turn was stopped"):
            await llm.ask(shell("sleep 600"), provider="codex")
    assert len(mock.asked()) == 1


async def test_codex_that_cannot_reach_the_reader_answers_and_says_so(world, mock):
    world.install("codex")
    rewrap(world, "export ASKLLM_READER_TOKEN=another")
    async with world.connect() as llm:
        answer = await llm.ask("hello", provider="codex")
    assert (answer.text, answer.context.browse) == ("ok", "none")
    assert "read nothing" in answer.warnings[0]
    assert [offered(request) for request in mock.asked()] == [HARMLESS[WITH_JAVASCRIPT]]


async def test_what_a_company_forbids_codex_to_read(world, mock, monkeypatch):
    world.install("codex")
    for name in ("staff/hr.txt", "src/hr.pay", "src/hr.txt"):
        world.write(name, "payroll\n")
    denied = json.dumps([f"{world.project}/staff", f"{world.project}/**/*.pay", "~/.ssh"])
    rules = world.write(world.home / "rules.toml", f"permissions.filesystem.deny_read = {denied}")
    monkeypatch.setattr("askllm.providers.codex.own_tools.REQUIREMENTS", rules)
    async with world.connect() as llm:
        await llm.ask(ours("exec", "search", pattern="payroll"), provider="codex")
    assert re.findall(r"[\w/]+\.\w+(?=:1)", mock.asked()[-1].tool_results[0]) == ["src/hr.txt"]
