"""`askllm repl`, from a pipe and on a terminal."""

import contextlib
import os
import pty
import re
import select
import signal
import stat
import subprocess
import termios
import time

import pytest

from tests.mock import big_text, say
from tests.support.no_local import without_local
from tests.support.terminal import unstyled
from tests.support.world import ASKLLM


def repl(world, *lines, **env):
    done = world.run("repl", stdin="\n".join(lines), **env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")],
)
def test_every_piped_line_is_answered_in_turn(world, mock, encoding, line_end):
    script = line_end.join(["/provider ollama", "[[say:café]]", "", "[[auth]]", "[[say:last]]"])
    done = world.run("repl", stdin=script.encode(encoding))
    assert done.returncode == 0
    assert re.search(r"\[ollama\]\ncafé\n.*\[error\] .*\[ollama\]\nlast\n", done.stdout, re.DOTALL)
    assert len(mock.asked()) == 3


def test_the_whole_answer_is_printed_and_never_the_progress(world):
    world.install("codex")
    printed = repl(world, "[[say:Plain words.]]", "/provider ollama", "[[big:900]][[drip:3]]")
    assert "codex> \n[codex]\nPlain words.\ncodex> " in printed
    assert f"[ollama]\n{big_text(900)}\nollama> " in printed


def test_each_provider_remembers_its_own_conversation_until_new(world, mock):
    world.install("codex")
    lines = ["apple", "/provider ollama", "pear", "/provider codex", "cherry"]
    repl(world, *lines, "/provider ollama", "plum", "/new", "fig", "/quit", "never")
    assert [request.text for request in mock.asked("ollama")] == ["pear", "pear\nok\nplum", "fig"]
    assert re.findall(r"\b(?:apple|pear|cherry)\b", mock.asked("openai")[-1].text) == [
        "apple",
        "cherry",
    ]


def test_a_session_can_be_taken_up_in_a_later_repl(world, mock):
    printed = repl(world, "one", "/sessions", ASK_LLM_PROVIDER="ollama")
    (session,) = re.findall(r"^ollama: (\S+)", printed, re.MULTILINE)
    repl(world, "/provider ollama", f"/session {session}", "two")
    assert mock.asked()[-1].text == "one\nok\ntwo"


def test_slash_commands_explain_themselves_and_call_no_model(world, mock):
    lines = ["/help", "/provider", "/provider bard", "/provider codex", "/session", "/providers"]
    printed = repl(world, *lines, "/usage", "/clear", "/frob", "/exit")
    for words in (
        "/sessions ",
        "\nChoose from grok, ollama",
        "bard is no provider",
        "npm install -g @openai/codex",
        "/session ID",
        "* grok\n  ollama",
        "No call has been answered",
        "/frob is no command; /help",
    ):
        assert words in printed
    assert "\x1b" not in printed
    assert mock.asked() == []


def test_with_no_provider_it_points_to_the_doctor(world, mock):
    without_local(world)
    done = world.run("repl", stdin="hi", XAI_API_KEY="", ASK_OLLAMA_MODEL="absent")
    assert done.returncode == 1
    assert "askllm doctor" in done.stderr


def test_a_misspelt_default_provider_stops_it_at_once(world):
    done = world.run("repl", stdin="hi", ASK_LLM_PROVIDER="olama")
    assert (done.returncode, done.stdout) == (2, "")
    assert "'olama'" in done.stderr


class Terminal:
    def __init__(self, ours, process):
        self.fd, self.process, self.unread = ours, process, ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, words):
        give_up = time.monotonic() + 100  # only so that a failure does not hang
        while words not in unstyled(self.unread):
            assert select.select([self.fd], [], [], give_up - time.monotonic())[0], self.unread
            self.unread += os.read(self.fd, 65536).decode(errors="replace")
        self.unread = unstyled(self.unread).partition(words)[2]


@contextlib.contextmanager
def on_terminal(world, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))
    env = world.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | env
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*ASKLLM, "repl"], env=env, cwd=world.project, **streams) as process:
        try:
            terminal = Terminal(ours, process)
            terminal.expect("grok>")
            yield terminal
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_terminal_has_completion_editing_and_a_history_without_secrets(world, mock):
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    mock.script = lambda request: say("Heard")
    with on_terminal(world) as terminal:
        terminal.type("/provider oll")
        terminal.expect("ollama")
        terminal.type("\t\r")
        terminal.expect("Now asking ollama")
        terminal.expect("ollama>")
        terminal.type(f"{key}\x01is this a key: \r")  # Ctrl-A
        terminal.expect("Heard")
        terminal.expect("ollama>")
        terminal.type("\x04")
        assert terminal.process.wait() == 0
    assert mock.asked()[0].prompt == f"is this a key: {key}"
    assert stat.S_IMODE((world.home / "state/repl-history").stat().st_mode) == 0o600
    with on_terminal(world) as terminal:
        terminal.type("\x12this a")  # Ctrl-R
        terminal.expect("key: [REDACTED]")


def test_an_answer_streams_and_an_interrupt_ends_only_that_question(world, mock):
    with on_terminal(world, ASK_LLM_HISTORY="0") as terminal:
        terminal.type(say("Beginning") + "[[stall]]\r")
        terminal.expect("Beginning")
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("[cancelled]")
        terminal.expect("grok>")
        terminal.type(say("Again") + "\r")
        terminal.expect("Again")
        terminal.expect("grok>")
        assert not termios.tcgetattr(terminal.fd)[3] & termios.ECHO
        terminal.process.terminate()
        assert terminal.process.wait() == 128 + signal.SIGTERM
        assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO
    assert not (world.home / "state").exists()
