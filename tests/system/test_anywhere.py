"""What must work on every system. Windows runs this file alone, with `--noconftest`, so nothing
here uses a shared fixture, a shell or a vendor's CLI."""

import json
import os
import pkgutil
import sys
from pathlib import Path

import pytest
import trio

import askllm
from askllm.core.errors import InvalidInputError
from askllm.system.locks import is_held, try_lock
from askllm.system.process import Command, capture, open_child
from askllm.system.windows_programs import longest_argument
from tests.mock import MockModels, say
from tests.support.world import World, eventually

WINDOWS = sys.platform == "win32"
SYSTEM = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
ROOT = str(Path(askllm.__file__).parents[1])
AWKWARD = ['{"a": "b \\" c\\\\"}', "a & b | %PATH% ^ $HOME", "two\nlines", "", "é😀 \\"]
HOLD = """
import pathlib, sys, time
from askllm.system.locks import try_lock
lock = try_lock(pathlib.Path(sys.argv[1]))
print(flush=True)
time.sleep(300)
"""
START = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"
OWN = """
import os, sys, trio
from askllm.system.process import Command, open_child
async def main():
    async with open_child(Command((sys.executable, "-c", *sys.argv[1:]), dict(os.environ))):
        await trio.sleep_forever()
trio.run(main)
"""


def python(*arguments):
    env = SYSTEM | {"PYTHONPATH": ROOT, "PATH": os.defpath}
    return Command((sys.executable, "-c", *map(str, arguments)), env)


@pytest.fixture
def bare(tmp_path):
    """A world with no program on PATH."""
    with MockModels() as mock:
        world = World(tmp_path, mock)
        world.env |= SYSTEM | dict.fromkeys(("PATH", "ASK_LLM_PATH"), str(world.bin))
        world.env |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(world.home))
        yield world


def test_every_module_imports():
    names = [module.name for module in pkgutil.walk_packages(askllm.__path__, "askllm.")]
    names.remove(f"askllm.system.{'process_group' if WINDOWS else 'job_object'}")
    assert [pkgutil.resolve_name(f"{name}:__name__") for name in names] == names


async def test_a_lock_excludes_and_dies_with_its_holder(tmp_path):
    path = tmp_path / "lock"
    async with open_child(python(HOLD, path)) as holder:
        await holder.receive()
        assert (is_held(path), try_lock(path)) == (True, None)
    await eventually(lambda: not is_held(path))
    try_lock(path).release(remove=True)
    assert not path.exists()


async def test_a_grandchild_ends_with_the_block(tmp_path):
    async with open_child(python(START, HOLD, tmp_path / "lock")):
        await eventually(lambda: is_held(tmp_path / "lock"))
    assert await eventually(lambda: not is_held(tmp_path / "lock"))


async def test_a_grandchild_ends_when_the_owner_is_killed(tmp_path):
    command = python(OWN, START, HOLD, tmp_path / "lock")
    owner = await trio.lowlevel.open_process(command.argv, env=command.env)
    try:
        await eventually(lambda: is_held(tmp_path / "lock"))
    finally:
        owner.kill()
        await owner.wait()
    assert await eventually(lambda: not is_held(tmp_path / "lock"))


async def test_arguments_arrive_as_they_were_given():
    given = [*AWKWARD, '"' * longest_argument()]
    output = await capture(python("import json, sys; print(json.dumps(sys.argv[1:]))", *given), 120)
    assert json.loads(output.stdout) == given


async def test_arguments_that_are_too_long_are_called_so():
    with pytest.raises(InvalidInputError, match="too long"):
        await capture(python("", *["x" * 100_000] * 100))


async def test_the_server_answers_about_a_file_and_the_command_line_finds_the_job(bare):
    bare.write("src/café.py", "x = 1\r\n")
    bare.mock.script = lambda request: say("Voilà 😀")
    async with bare.serve() as server:
        result = await server.ask("ollama", "Why?", files=["src/*.py"])
    assert (result.fields["response"], server.process.returncode) == ("Voilà 😀", 0)
    assert [sent["path"] for sent in result.fields["context"]["sent"]] == ["src/café.py"]
    assert "x = 1" in bare.mock.asked("ollama")[-1].prompt
    assert "Voilà 😀" in bare.run("show", result.fields["jobId"]).stdout


def test_the_command_line_answers_piped_text(bare):
    bare.mock.script = lambda request: say("Voilà 😀")
    done = bare.run("ask", "--provider", "ollama", "Why?", stdin="naïve = 1\n")
    assert (done.returncode, done.stdout.strip()) == (0, "Voilà 😀"), done
    assert "naïve = 1" in bare.mock.asked("ollama")[-1].prompt


def test_doctor_reports(bare):
    done = bare.run("doctor", "--json")
    assert json.loads(done.stdout)["environment"]["platform"] == sys.platform, done
