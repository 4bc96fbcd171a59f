"""Whether a caller wants the broker, and how long it waits for one."""

import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.settings import BROKER, Settings
from askllm.features.doctor.environment import broker_check
from askllm.frontends.broker import control
from askllm.service.config.file import config_path, load_settings, save_broker
from askllm.system import broker, daemon

CONFIG = "# café\n{}[history]\ndays = 3 # broker = false\n"
SAVINGS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big end": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.fixture
def config(world):
    return world.write(config_path(Settings(world.env)), "")


def wishes(environ):
    """The relay's, and the service's."""
    return broker.wish(environ), broker.switch(load_settings(environ).given(BROKER))


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_the_switch_is_read_and_written_however_the_file_was_saved(world, config, save):
    config.write_bytes(save(CONFIG.format("broker = false # for now\n")))
    assert wishes(world.env) == (False, False)
    save_broker(Settings(world.env))
    assert config.read_bytes() == save(CONFIG.format("broker = true # for now\n"))
    assert wishes(world.env) == (True, True)

    config.write_bytes(save(CONFIG.format("")))
    assert wishes(world.env) == (None, None)
    save_broker(Settings(world.env))
    assert wishes(world.env) == (True, True)
    assert load_settings(world.env).mistakes == ()


@pytest.mark.parametrize(
    "text",
    ["broker = true\n[", "version = 2\nbroker = true", 'broker = "maybe"', "[history]\nbroker = 1"],
)
def test_a_switch_that_the_service_ignores_is_ignored_and_reported(world, config, text):
    config.write_text(text)
    assert wishes(world.env) == (None, None)
    assert load_settings(world.env).mistakes


def test_a_broken_config_is_not_written_to_and_a_pipe_is_not_waited_for(world, config):
    config.write_text("[")
    with pytest.raises(InvalidInputError, match="line 1"):
        save_broker(Settings(world.env))
    assert config.read_text() == "["
    config.unlink()
    os.mkfifo(config)
    assert broker.wish(world.env) is None


@pytest.mark.parametrize(
    "name", ["ASK_LLM_DEPTH", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME", "CURSOR_SANDBOX"]
)
def test_a_confined_command_neither_starts_nor_uses_one(world, name):
    environ = world.env | {"ASK_LLM_BROKER": "1", name: "1"}
    assert broker.wish(environ) is False
    assert broker.reach("status", environ) is None
    with pytest.raises(AskError, match=r"sandbox|ASK_LLM_DEPTH"):
        control.claim(Settings(environ))
    assert not broker.folder(environ).exists()


def test_a_variable_of_either_name_beats_the_file(world, config):
    config.write_text("broker = true")
    assert broker.wish(world.env | {"ASK_CODEX_BROKER": "0"}) is False
    assert broker.wish(world.env | {"ASK_CODEX_BROKER": "0", "ASK_LLM_BROKER": "True"}) is True
    names = ("ASK_LLM_BROKER_IDLE_MS", "ASK_CODEX_BROKER_IDLE_MS", "OTHER")
    assert [control.idle_seconds(Settings({name: "1500"})) for name in names] == [1.5, 1.5, 600]


def test_windows_refuses_the_command_and_ignores_the_switch(world, monkeypatch):
    environ = world.env | {"ASK_LLM_BROKER": "1"}
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert broker.reach("status", environ) is None
        with pytest.raises(AskError, match="Unix sockets"):
            control.claim(Settings(environ))
    assert not broker.folder(environ).exists()


def test_a_caller_with_another_umask_or_priority_has_a_broker_of_its_own(world):
    def path(change):
        code = f"import os; from askllm.system import broker; {change}"
        argv = [sys.executable, "-c", f"{code}; print(broker.socket_path(os.environ))"]
        return subprocess.check_output(argv, env=world.env, text=True).strip()

    assert path("pass") == str(broker.socket_path(world.env))
    assert path("os.umask(0o026)") != str(broker.socket_path(world.env))
    if os.nice(0) == 0:
        assert path("os.nice(1)") != str(broker.socket_path(world.env))


def test_a_silent_broker_delays_one_caller_and_a_loading_one_is_given_longer(world, monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def time_out(connection, size):
        clock.now += connection.gettimeout()
        raise TimeoutError

    def waited():
        clock.now = 0.0
        assert broker.reach("mcp", world.env) is None
        return clock.now

    monkeypatch.setattr(socket.socket, "recv", time_out)
    monkeypatch.setattr(broker, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for is_ready, patience in ((True, 3), (False, 20)):
        claim = daemon.claim(broker.socket_path(world.env))
        claim.set_ready(is_ready)
        assert broker_check(Settings(world.env)).status == "pass"
        assert waited() == pytest.approx(patience, abs=0.3)
        assert waited() == 0.2
        assert broker_check(Settings(world.env)).fix == "Run `askllm broker stop`."
        claim.give_up()


def test_without_a_state_folder_the_caller_does_the_work_and_the_doctor_says_why(world):
    assert broker_check(Settings(world.env)).message == "off, and not running"
    environ = world.env | {"ASK_LLM_BROKER": "1"}
    assert "the next call starts it" in broker_check(Settings(environ)).message
    world.write(world.home / "state", "a file")
    assert broker.reach("mcp", environ) is None
    assert "ASK_LLM_STATE_DIR" in broker_check(Settings(environ)).fix
    with pytest.raises(AskError, match="ASK_LLM_STATE_DIR"):
        control.claim(Settings(environ))


def test_setup_turns_it_on_only_when_asked(world, config):
    config.unlink()
    for more in ([], ["--broker", "--dry-run"]):
        world.run("setup", "--host", "cursor", "--yes", *more)
        assert not config.exists()
    assert str(config) in world.run("setup", "--host", "cursor", "--yes", "--broker").stdout
    assert config.read_text() == "broker = true\n"


def test_memory_is_added_up_by_program_and_no_argument_is_shown():
    table = """
        10 1 1000 python -P -m askllm.frontends.broker
        11 10 200 node --no-warnings /opt/bin/gemini --acp made-up-token
        12 11 300 node /opt/bin/gemini
        13 10 4 /bin/sh -c read _ askllm-lifeline 11 TERM
        14 1 9999 /bin/unrelated
    """
    assert control.memory_of(10, table) == {
        "memory_bytes": 1504 * 1024,
        "processes": [{"pid": 11, "name": "gemini", "memory_bytes": 500 * 1024}],
    }
    assert control.memory_of(10, "") == {"memory_bytes": None, "processes": []}
