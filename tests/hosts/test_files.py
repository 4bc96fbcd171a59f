"""Host files as people save them: edited with all else kept, or left alone with the entry shown."""

import json
import os
import signal
import stat
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.core.errors import RefusedError
from askllm.hosts.document import Document, Edit
from askllm.hosts.plan import carry_out
from askllm.system import json_text
from tests.hosts.machine import (
    SERVER,
    file_of,
    planner,
    put_askllm_on_path,
    servers_of,
    set_up,
    snapshot,
    stand_in,
    take_out,
)

JSON = '{\n  "n": 1,\n  "mcpServers": {\n    "a": {"command": "é"}\n  },\n  "z": []\n}\n'
TOML = '# mine\nn = 1\n\n[mcp_servers.a]\ncommand = "é"  # why\n\n# about z\n[z]\nk = nan\n'
HUGE = "12345678901234567890123"
KEPT = {
    "plain": ("cursor", JSON),
    "tabs": ("cursor", JSON.replace("  ", "\t")),
    "crlf": ("cursor", JSON.replace("\n", "\r\n")),
    "byte-order mark": ("claude-desktop", "\ufeff" + JSON),
    "no last newline": ("agy", JSON.rstrip()),
    "one line": ("agy", JSON.replace("\n", "").replace(" ", "")),
    "huge numbers": ("claude", JSON.replace("1", f"[{HUGE}, 1e999, 1.10, -0, {'9' * 5000}]")),
    "escapes": ("cursor", JSON.replace("é", r"\u00e9 \ud83d \" // \\")),
    "comments": ("gemini", "// top\n" + JSON.replace('"é"}', '"é"} // a "b", {\n    /* c */')),
    "comment before the brace": ("gemini", '{"mcpServers": {"a": {} // why\n}}'),
    "trailing commas": ("opencode", JSON.replace('"é"}', '"é",},').replace("mcpServers", "mcp")),
    "empty table": ("cursor", '{\n\t"mcpServers": {}\n}'),
    "toml": ("codex", TOML),
    "toml crlf": ("codex", TOML.replace("\n", "\r\n")),
    "toml mark and tabs": ("grok", "\ufeff" + TOML.replace("command", "\tcommand")),
    "toml huge numbers": ("grok", TOML.replace("n = 1", f"n = [{HUGE}, 0xFF, 1_000, 1.10]")),
    "toml dotted": ("codex", 'mcp_servers.a.command = "x"\n'),
    "toml empty": ("codex", ""),
}


@pytest.mark.parametrize("name", KEPT)
async def test_every_other_byte_survives_setup_and_remove(world, name):
    host, text = KEPT[name]
    path = world.write(file_of(world, host), text)
    outcome = await set_up(world, host)
    assert outcome.status == "registered", outcome
    changed = path.read_bytes().decode()
    rest = iter(changed)
    assert all(character in rest for character in text), "only added to"
    assert json.dumps(SERVER) in changed
    assert changed.count("\r\n") == (changed.count("\n") if "\r" in text else 0)
    assert [backup.read_bytes().decode() for backup in outcome.backups] == [text]
    assert (await take_out(world, host)).status == "removed"
    assert path.read_bytes().decode() == text


async def test_the_entry_follows_the_files_indentation(world):
    path = world.write(file_of(world, "cursor"), '{\n\t"a": 1\n}\n')
    await set_up(world, "cursor")
    expected = {"a": 1, "mcpServers": {"ask-llm": {"command": SERVER, "args": []}}}
    assert path.read_text() == json.dumps(expected, indent="\t") + "\n"


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff", "{}", "// nothing yet"])
async def test_a_file_with_nothing_in_it(world, text):
    path = world.write(file_of(world, "cursor"), text)
    assert (await set_up(world, "cursor")).status == "registered"
    assert path.read_bytes().decode().startswith(text.strip(" \r\n{}"))
    found = json.loads(path.read_text("utf-8-sig").removeprefix("// nothing yet"))
    assert found == {"mcpServers": {"ask-llm": {"command": SERVER, "args": []}}}


@pytest.mark.parametrize(
    "text", ['mcp_servers = {a = {command = "x"}}\n', "[mcp_servers.a]\ncommand = 'x'"]
)
async def test_other_ways_to_write_toml(world, text):
    world.write(file_of(world, "codex"), text)
    assert (await set_up(world, "codex")).status == "registered"
    assert servers_of(world, "codex")["ask-llm"]["command"] == SERVER
    await take_out(world, "codex")
    assert servers_of(world, "codex") == {"a": {"command": "x"}}


async def test_the_comment_that_heads_the_next_table_stays(world):
    ours = f"[mcp_servers.ask-llm]\ncommand = '{SERVER}'\n[mcp_servers.ask-llm.env]\nA = 'b'\n\n"
    path = world.write(file_of(world, "codex"), ours + "# about z\n[z]\nk = 1\n")
    await take_out(world, "codex")
    assert path.read_text() == "# about z\n[z]\nk = 1\n"


REFUSED = {
    "cut off": ("cursor", JSON[:30], "is not valid JSON"),
    "comments where the host has none": ("claude", "// x\n" + JSON, "is not valid JSON"),
    "a list": ("cursor", "[]", "does not hold a JSON object"),
    "a list of servers": ("cursor", '{"mcpServers": []}', "is not a table"),
    "a key twice": ("cursor", '{"mcpServers": {"a": 1}, "mcpServers": {}}', "appears twice"),
    "deep": ("cursor", '{"a":' + "[" * 200_000, "nested too deeply"),
    "utf-16": ("cursor", JSON.encode("utf-16"), "not saved as UTF-8"),
    "latin-1": ("codex", TOML.encode("latin-1"), "not saved as UTF-8"),
    "bad toml": ("grok", "key = hunter2\n", "is not valid TOML"),
}


async def assert_left_alone(world, host, reason):
    before = snapshot(world.home)
    outcome = await set_up(world, host)
    assert (outcome.status, reason in outcome.detail) == ("manual", True), outcome
    assert "hunter2" not in outcome.detail
    parse = tomllib.loads if host in ("codex", "grok") else json.loads
    assert "ask-llm-mcp" in str(parse(outcome.plan.manual.partition("\n")[2]))
    assert snapshot(world.home) == before


@pytest.mark.parametrize("name", REFUSED)
async def test_what_cannot_be_edited_is_left_alone(world, name):
    host, content, reason = REFUSED[name]
    world.write(file_of(world, host), content)
    await assert_left_alone(world, host, reason)


async def test_a_read_only_file_or_folder_is_left_alone(world):
    path = world.write(file_of(world, "cursor"), JSON)
    for locked in (path, path.parent):
        locked.chmod(0o555)
        await assert_left_alone(world, "cursor", f"{locked} is read-only")
        locked.chmod(0o755)


async def test_a_dangling_link_or_a_pipe_is_left_alone(world):
    (path := file_of(world, "cursor")).parent.mkdir()
    path.symlink_to("gone")
    await assert_left_alone(world, "cursor", "a link to a file that does not exist")
    os.mkfifo(path.with_name("gone"))
    await assert_left_alone(world, "cursor", "is not a file")


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("claude", ".claude/settings.json"),
        ("claude", ".claude.json"),
        ("pi", ".pi/agent/settings.json"),
    ],
)
async def test_a_host_is_not_run_on_a_file_that_it_would_damage(world, host, name):
    put_askllm_on_path(world)
    world.write(world.home / name, f'{{"id": {HUGE}}}')
    await assert_left_alone(world, host, "would round")


async def test_a_link_stays_a_link_and_modes_are_kept(world):
    real = world.write(world.home / "dotfiles/mcp.json", JSON)
    real.chmod(0o640)
    (link := file_of(world, "cursor")).parent.mkdir()
    link.symlink_to(real)
    (backup,) = (await set_up(world, "cursor")).backups
    assert link.is_symlink()
    assert SERVER in real.read_text()
    assert backup.name.startswith("mcp.json.ask-llm-backup-20")
    assert backup.parent == real.parent
    assert {stat.S_IMODE(path.stat().st_mode) for path in (real, backup)} == {0o640}


async def test_a_new_file_is_private(world):
    assert (await set_up(world, "opencode")).backups == ()
    path = file_of(world, "opencode")
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]


async def test_opencodes_entry_is_found_in_either_file(world):
    await set_up(world, "opencode")
    sibling = world.write(file_of(world, "opencode").with_suffix(".jsonc"), "{} // mine")
    assert (await set_up(world, "opencode")).status == "up-to-date"
    assert (await take_out(world, "opencode")).status == "removed"
    assert (await set_up(world, "opencode")).plan.file == sibling


def test_a_write_that_is_killed_half_way_leaves_the_original(world):
    stand_in(world, "cursor")
    path = world.write(file_of(world, "cursor"), JSON)
    # The kernel kills a process that writes past this size: the backup fits, the new file not.
    program = f"""if True:
        import resource, signal, sys
        from askllm.__main__ import main
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, ({len(JSON) + 10},) * 2)
        main()
    """
    done = world.run_program([sys.executable, "-B", "-c", program, "setup", "--yes"])
    assert done.returncode == -signal.SIGXFSZ, done
    assert [draft.stat().st_size for draft in path.parent.glob(".*.tmp")] == [len(JSON) + 10]
    assert path.read_text() == JSON
    assert world.run("setup", "--yes").returncode == 0


def test_another_programs_write_is_not_overwritten(world):
    document = Document.read(path := world.write("a.json", "{}"))
    path.write_text('{"theirs": 1}')
    with pytest.raises(RefusedError, match="changed by another program"):
        document.write([Edit(("a",), 1)])
    assert path.read_text() == '{"theirs": 1}'


async def test_an_entry_that_appears_while_the_question_stands_is_not_overwritten(world):
    plan, installation = await planner(world, "cursor")
    agreed = plan()
    world.write(file_of(world, "cursor"), '{"mcpServers": {"ask-llm": {"command": "x"}}}')
    assert (await carry_out(agreed, plan, installation)).status == "conflict"
    assert servers_of(world, "cursor") == {"ask-llm": {"command": "x"}}


_KEYS = st.text('ab"/,}\\', max_size=2)
_VALUES = st.recursive(
    st.integers() | _KEYS, lambda v: st.lists(v) | st.dictionaries(_KEYS, v), max_leaves=4
)
_GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' /* ", } */ ', ' // ", }\n'])


@given(st.dictionaries(_KEYS, _VALUES, max_size=3), _KEYS, _VALUES, st.booleans(), st.data())
def test_any_layout_keeps_its_meaning_and_its_comments(members, key, value, last_comma, data):
    tokens = [t for k, v in members.items() for t in (json.dumps(k), ":", json.dumps(v), ",")]
    tokens = ["{", *(tokens if last_comma else tokens[:-1]), "}", ""]
    text = "".join(data.draw(_GAPS) + token for token in tokens)
    changed = json_text.put(text, [key], value)
    assert json_text.parse(changed, comments=True) == members | {key: value}
    shorter = json_text.delete(changed, [key])
    assert json_text.parse(shorter, comments=True) == {k: v for k, v in members.items() if k != key}
    if key not in members:
        assert shorter.count(' ", }') >= text.count(' ", }')
