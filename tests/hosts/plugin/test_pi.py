"""The package from the wheel, installed in real Pi. The mock plays Pi's model."""

import json
import time
from contextlib import contextmanager

import pytest

from tests.features.review import scene
from tests.hosts.plugin.dialogue import dialogue
from tests.hosts.plugin.shipped import SKILLS
from tests.mock import say
from tests.support.pi import MODEL, PI, asked_by_pi, install_pi, run_pi
from tests.support.stand_ins import install_cursor


@pytest.fixture
def package(world, site):
    install_pi(world)
    done = world.run_program(["pi", "install", str(site / "askllm/hosts/plugin")])
    assert done.returncode == 0, done


class Pi:
    def __init__(self, host, mock):
        self.host = host
        self.mock = mock
        self.providers = lambda request: request.prompt
        self._plan = ""
        mock.script = lambda r: self._plan if r.model == MODEL else self.providers(r)

    def begin(self, tool, **arguments):
        self._plan = directive(tool, **arguments)
        self.host.send(type="prompt", message="Go on.")

    def call(self, tool, **arguments):
        """Take one turn, in which the model calls `tool`. Gives how the call ended."""
        self.begin(tool, **arguments)
        ending = self.host.until("tool_execution_end")
        self.host.until("agent_settled")
        return ending["result"] | {"isError": ending["isError"]}

    def verdicts(self):
        messages = [m["message"] for m in self.host.heard if m["type"] == "message_end"]
        return [m["content"] for m in messages if m.get("customType") == "ask-llm-codex-pair"]

    def command(self, line, confirm=None):
        """What a slash command tells the user."""
        self.host.send(type="prompt", message=line)
        if confirm is not None:
            question = self.host.until("extension_ui_request", method="confirm")
            assert "quota" in question["message"]
            self.host.send(type="extension_ui_response", id=question["id"], confirmed=confirm)
        return self.host.until("extension_ui_request", method="notify")["message"]


def directive(tool, **arguments):
    return f"[[tool:{tool} {json.dumps(arguments)}]]"


@contextmanager
def session(world, *flags):
    with dialogue(world, [*PI, "--mode", "rpc", *flags]) as host:
        yield Pi(host, world.mock)


def text(result):
    return result["content"][0]["text"]


def wait_for(condition):
    while not condition():  # pytest's time limit ends a wait that is in vain
        time.sleep(0.05)


def test_skills_are_listed_and_expand_and_the_review_tool_gives_the_verdict(
    world, mock, package, commands
):
    scene.change(world)
    with session(world) as pi:
        pi.host.send(type="get_commands")
        listed = pi.host.until("response", command="get_commands")["data"]["commands"]
        pi.host.send(type="prompt", message="/skill:compare tabs or spaces")
        pi.host.until("agent_settled")
        pi.providers = lambda request: say(scene.payload(scene.finding()))
        result = pi.call("review", providers=["ollama"], paths=["shop"], crossCheck=False)
    skills = {each["name"] for each in listed if each["source"] == "skill"}
    assert skills == {f"skill:{name}" for name in SKILLS.keys() - {"fable-review", "grok-pair"}}
    assert SKILLS["compare"].body in asked_by_pi(mock)[0].text
    assert "Review complete: 1 finding (1 high)." in text(result)


async def test_native_tools_answer_in_print_mode_and_take_what_the_server_takes(
    world, mock, package, commands
):
    call = directive("ask-ollama", prompt="Well?")
    mock.script = lambda request: call if request.model == MODEL else say("Use\u2028a lock ✓")
    done = run_pi(world)
    assert "Use\u2028a lock ✓" in done.stdout, done
    assert commands() == ["serve"]

    native = {t["name"]: t["input_schema"] for t in asked_by_pi(mock)[0].body["tools"]}
    review = native["review"]["properties"]
    native = {name: each["properties"] for name, each in native.items() if name.startswith("ask-")}
    assert len(native) == 7
    options = native.pop("ask-multi")["options"]["properties"]
    async with world.serve() as server:
        for name, parameters in (native | {"review": review}).items():
            served = server.tools.get(name, server.tools["ask-llm"])["inputSchema"]["properties"]
            for key, schema in parameters.items():
                assert schema["type"] == served[key]["type"], (name, key)
                assert set(schema.get("enum", ())) <= set(served[key].get("enum", ())), (name, key)
    for provider, schema in options.items():
        assert {"prompt", *schema["properties"]} == native[f"ask-{provider}"].keys()


def test_one_server_serves_a_whole_session(world, mock, package, commands):
    install_cursor(world)
    with session(world) as pi:
        pi.providers = lambda request: say("Use a lock.")
        options = {"ollama": {"model": "llama4:8b"}}
        many = pi.call("ask-multi", prompt="Well?", providers=["codex", "ollama"], options=options)
        failed, answered = text(many).split("\n\n---\n\n")
        assert failed.startswith("## codex\n\nERROR: ")
        assert answered.startswith("## ollama\n\n")
        assert ("Use a lock." in answered, many["isError"]) == (True, False)
        assert mock.asked("ollama")[-1].model == "llama4:8b"

        assert pi.call("ask-multi", prompt="Well?", providers=["codex", "gemini"])["isError"]
        assert pi.call("ask-codex", prompt="Well?")["isError"]

        cursor = pi.call("ask-cursor-agent", prompt="Hi", provider="grok", model="grok-4.7-high")
        assert cursor["details"]["reportedModel"] == "Grok 4.7 High"

        pi.providers = lambda request: "[[big:80000]]"
        long = pi.call("ask-grok", prompt="At length?")
        whole = long["details"]["structuredContent"]
        assert (long["details"]["outputTruncated"], len(whole["response"])) == (True, 80_000)
        assert 50_000 < len(text(long)) < 52_000
        assert text(long).endswith(f"`askllm show {whole['jobId']}`.]")

        pi.providers = lambda request: say("So far") + "[[stall]]"
        pi.begin("ask-grok", prompt="Slowly?")
        while "So far" not in text(pi.host.until("tool_execution_update")["partialResult"]):
            pass
        pi.host.send(type="abort")
        wait_for(lambda: mock.asked("xai")[-1].abandoned)
    assert commands().count("serve") == 1


def test_without_askllm_a_tool_says_how_to_get_it_and_never_runs_the_projects(world, package):
    world.write("askllm", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    as_on_windows = f".:{world.env['PATH']}"
    done = run_pi(world, prompt=directive("ask-grok", prompt="Well?"), PATH=as_on_windows)
    assert "pipx install" in done.stdout
    assert not (world.project / "ran").exists()


@pytest.fixture
def paired(world, package, commands):
    world.install("codex")
    scene.commit(world, {"README.md": "A shop.\n"})
    world.write(".codex-pair/context.md", "---\ndebounceMs: 0\n---\nA shop.\n")


def test_pairing_sends_nothing_before_consent_or_after_it_is_revoked(world, mock, paired):
    with session(world) as pi:
        pi.providers = lambda request: say(scene.payload(scene.finding()))
        pi.call("write", path="before.py", content="unasked = 1\n")
        pi.command("/codex-pair", confirm=False)
        pi.call("write", path="refused.py", content="unasked = 2\n")
        pi.command("/codex-pair", confirm=True)

        pi.call("write", path="shop/orders.py", content=scene.AFTER)
        while not (verdicts := pi.verdicts()):
            pi.host.until("message_end")
        assert "SQL injection" in verdicts[0]

        status = json.loads(world.run("pair", "status", "--json", "--host", "pi").stdout)
        (finding,) = status["openFindings"]
        pi.command(f"/codex-pair-ack {finding['hash']} it's $(touch ran) on purpose")
        pi.command("/codex-pair-pause")
        status = json.loads(world.run("pair", "status", "--json", "--host", "pi").stdout)
        assert (status["state"], status["openFindings"]) == ("paused", [])
        pi.command("/codex-pair-resume")

        pi.command("/codex-pair revoke")
        pi.call("write", path="after.py", content="unasked = 3\n")
    assert world.end_leftovers() == []
    (review,) = mock.asked("openai")
    assert "SQL injection" in json.dumps(asked_by_pi(mock)[-1].body)
    assert "unasked" not in review.text
    assert "Go on." in review.text  # what the user asked for
    assert not list(world.project.rglob("prompts.json"))
    assert not (world.project / "ran").exists()


def test_consent_is_not_enough_in_print_mode_or_without_trust(world, mock, paired, commands):
    assert world.run("pair", "allow").returncode == 0
    run_pi(world, prompt=directive("write", path="printed.py", content="a = 1\n"))
    world.write(".pi/settings.json", "{}")
    with session(world, "--no-approve") as pi:
        pi.call("write", path="untrusted.py", content="b = 2\n")
        assert "trust" in pi.command("/codex-pair")
    assert {path.name for path in world.project.glob("*.py")} == {"printed.py", "untrusted.py"}
    assert commands() == []
