"""The parts of Windows support that run anywhere."""

import os

import pytest
import trio

from askllm.system.stdio import ThreadedStream
from askllm.system.windows_programs import DEFAULT_EXTENSIONS, find_with_extension, without_shell

TEXT = 'a & b %PATH% "c"\nd'
NPM_SCRIPT = (
    '@ECHO off\r\nIF EXIST "%dp0%\\node.exe" (\r\n  SET "_prog=%dp0%\\node.exe"\r\n)\r\n'
    'endLocal & title %COMSPEC% & "%_prog%"  "%dp0%\\node_modules\\@openai\\codex\\codex.js" %*\r\n'
)
NPM_BINARY = '@ECHO off\r\n"%dp0%\\node_modules\\claude\\claude.exe"   %*\r\n'
PNPM_SCRIPT = (
    '@IF EXIST "%~dp0\\node.exe" (\r\n"%~dp0\\node.exe"  "%~dp0\\..\\gemini\\cli.js" %*\r\n)'
)


@pytest.mark.parametrize(
    ("shim", "started"),
    [
        (NPM_SCRIPT, ["nodejs/node.exe", "npm/node_modules/@openai/codex/codex.js"]),
        (NPM_BINARY, ["npm/node_modules/claude/claude.exe"]),
        (PNPM_SCRIPT, ["nodejs/node.exe", "gemini/cli.js"]),
    ],
)
def test_a_shim_is_replaced_by_what_it_starts(tmp_path, shim, started):
    for name, text in (("npm/cli.cmd", shim), ("nodejs/node.exe", "")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(text.encode())
    argv = without_shell([str(tmp_path / "npm/cli.cmd"), TEXT], str(tmp_path / "nodejs"))
    assert argv == [*(str(tmp_path / name) for name in started), TEXT]


@pytest.mark.parametrize(("shim", "words"), [("@echo %*", "batch file"), (NPM_SCRIPT, "node.exe")])
def test_text_is_never_left_to_the_shell(tmp_path, shim, words):
    (tmp_path / "cli.CMD").write_text(shim)
    with pytest.raises(OSError, match=words):
        without_shell([str(tmp_path / "cli.CMD"), TEXT], "")


def test_programs_are_found_by_pathext_and_never_in_the_working_folder(tmp_path, monkeypatch):
    for name in ("codex", "codex.js", "codex.cmd", "codex.exe"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    folders = [".", "", str(tmp_path)]
    assert find_with_extension("codex", folders, DEFAULT_EXTENSIONS) == str(tmp_path / "codex.exe")
    assert find_with_extension("codex", folders, ".JS;.CMD") == str(tmp_path / "codex.cmd")
    assert find_with_extension("codex", folders[:2], DEFAULT_EXTENSIONS) is None


async def test_threaded_stdio_carries_more_than_a_pipe_holds_and_can_be_cancelled():
    incoming, outgoing = os.pipe()
    stream, sent, received = ThreadedStream(incoming, outgoing), os.urandom(500_000), b""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stream.send_all, sent)
        while len(received) < len(sent):
            received += await stream.receive_some()
    assert received == sent
    with trio.move_on_after(0.05) as scope:
        await stream.receive_some()
    assert scope.cancelled_caught
    os.close(outgoing)
    os.close(incoming)
