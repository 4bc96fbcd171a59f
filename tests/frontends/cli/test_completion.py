"""Completion, by typing into the real shells."""

import os
import pty
import re
import subprocess

import pytest

from askllm.frontends.cli.app import build_app
from askllm.frontends.cli.completion.table import commands_of
from tests.support import programs

# What is typed before Tab, and the words that the command then gets.
CASES = {
    "brai": ["brainstorm"],
    "pair resu": ["pair", "resume"],
    "pair log --summ": ["pair", "log", "--summary"],
    "completion zs": ["completion", "zsh"],
    "doctor --format to": ["doctor", "--format", "toon"],
    "ask review this --eff": ["ask", "review", "this", "--effort"],
    "ask --effort xh": ["ask", "--effort", "xhigh"],
    "ask --effort=xh": ["ask", "--effort=xhigh"],
    "ask -p oll": ["ask", "-p", "ollama"],
    "ask -p our": ["ask", "-p", "ours"],
    "ask -p grok@gr": ["ask", "-p", "grok@grok-cli"],
    "review -p codex,oll": ["review", "-p", "codex,ollama"],
    "compare --providers=codex,oll": ["compare", "--providers=codex,ollama"],
    "review --fail-on cr": ["review", "--fail-on", "critical"],
    "setup --host openc": ["setup", "--host", "opencode"],
    "ask -f my": ["ask", "-f", "my notes.py"],
    "ask -f 'my n": ["ask", "-f", "my notes.py"],
    "ask --schema=src/sh": ["ask", "--schema=src/shape.json"],
    "ask --workspace sr": ["ask", "--workspace", "src/"],
    "review my": ["review", "my notes.py"],
    "review tru": ["review", "trunk"],
    "ask --diff odd": ["ask", "--diff", "odd$(>planted)"],
    "ask my": ["ask", "my"],
    "ask --model my": ["ask", "--model", "my"],
}
# The command is replaced by one that notes its words.
NOTING = "askllm() { printf '%s|' \"$@\" >> ~/typed; echo >> ~/typed; }\n"


def typed_into(argv, world, lines):
    """Each line is typed at a prompt, when the shell's editor has the terminal."""
    ours, theirs = pty.openpty()
    env = world.env | {"TERM": "xterm", "PS1": "ready>"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(argv, env=env, cwd=world.project, start_new_session=True, **streams):
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            for line in [*lines, "exit"]:
                seen = b""
                while not re.search(rb"(?s)(?:\A|\n)(?!.*\n).*ready>", seen):
                    seen += terminal.read(4096)
                terminal.write(f"{line}\n".encode())
                while b"\n" not in terminal.read(1):
                    pass
    noted = (world.home / "typed").read_text().splitlines()
    return [line.split("|")[:-1] for line in noted]


@pytest.fixture
def script(world):
    for name in ("my notes.py", "src/shape.json", "sr.txt"):
        world.write(name, "")
    who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in ("init -b trunk", "commit --allow-empty -m One", "branch odd$(>planted)"):
        assert world.run_program(["git", *who, *words.split()]).returncode == 0
    config = '[providers.ours]\nbase_url = "http://127.0.0.1:9/v1"\nmodel = "m"\n'
    world.write(world.home / ".config/askllm/config.toml", config)

    def save(shell, path):
        done = world.run("completion", shell)
        assert (done.returncode, done.stderr) == (0, "")
        return world.write(world.home / path, done.stdout)

    yield save
    assert not (world.project / "planted").exists()


def without_slashes(lines):
    """zsh takes a folder's slash back at Enter."""
    return dict(zip(CASES, ([word.rstrip("/") for word in line] for line in lines), strict=True))


def test_bash(world, script):
    start = world.write(world.home / "rc", f"PS1='ready>'\n. {script('bash', 'script')}\n{NOTING}")
    argv = [programs.need("bash"), "--noprofile", "--rcfile", start, "-i"]
    got = typed_into(argv, world, [f"askllm {line}\t" for line in CASES])
    assert without_slashes(got) == without_slashes(CASES.values())


@pytest.mark.parametrize("is_sourced", [False, True])
def test_zsh(world, script, is_sourced):
    path = script("zsh", ".zfunc/_askllm")
    start = "autoload -U compinit; compinit -u -D"
    start = f"{start}; source {path}" if is_sourced else f"fpath+=~/.zfunc; {start}"
    world.write(world.home / ".zshrc", f"{start}\nPS1='ready>'\n{NOTING}")
    got = typed_into([programs.need("zsh"), "-d", "-i"], world, [f"askllm {x}\t" for x in CASES])
    assert without_slashes(got) == without_slashes(CASES.values())


def test_fish(world, script):
    script("fish", ".config/fish/completions/askllm.fish")
    world.script("askllm", "#!/bin/sh\necho ran > planted\n")
    each = 'for line in $argv; complete -C "askllm $line" | cut -f1; echo "|"; end'
    done = world.run_program([programs.need("fish"), "-c", each, *CASES])
    assert done.stderr == ""
    wanted = {line: words[-1] for line, words in CASES.items()}
    wanted |= {"ask my": "", "ask --model my": ""}
    first = (offers.strip().split("\n")[0] for offers in done.stdout.split("|")[:-1])
    assert dict(zip(CASES, first, strict=True)) == wanted


def test_the_doctors_flags_are_those_of_its_help():
    (doctor,) = (each for each in commands_of(build_app(), []) if each.path == "doctor")
    listed = re.findall(r"(?m)^\s*(--\w+)", build_app()["doctor"].help)
    assert [option.names[0] for option in doctor.options] == [*listed, "--help"]
