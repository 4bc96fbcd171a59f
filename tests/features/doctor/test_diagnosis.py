"""What the doctor finds."""

import json

import pytest

from askllm.core.requests import DoctorRequest
from askllm.features.doctor import probe
from askllm.features.doctor.hosts import Survey
from askllm.features.doctor.wording import SCHEMA, report_fields
from tests.features.doctor.stand_ins import codex, own_report
from tests.support.logins import sign_in_with_made_up_plans
from tests.support.programs import ROOT
from tests.support.schemas import validate
from tests.support.stand_ins import install_cursor
from tests.support.world import CLI_SEATS, KEYS


class Found:
    def __init__(self, report):
        self.fields = report_fields(report)
        validate(self.fields, SCHEMA)
        self.status = self.fields["status"]
        self.rows = {row["name"]: row for row in self.fields["providers"]}
        self.checks = {check["name"]: check for check in self.fields["checks"]}
        self.verdicts = {name: check["status"] for name, check in self.checks.items()}

    def states(self, name):
        return tuple(self.rows[name]["states"].values())


async def doctor(world, live=False, **env):
    async with world.connect(**env) as client:
        return Found((await client.run(DoctorRequest(live=live)))[0])


async def test_the_real_clis_have_every_flag_and_no_model_is_called(world, mock):
    world.install(*CLI_SEATS)
    found = await doctor(world, **KEYS, ASK_GROK_HARNESS="grok-cli")
    assert found.status == "ok", found.checks
    pinned = json.loads((ROOT / "tests/programs/clis.json").read_text())["dependencies"]
    for name in ("Gemini", "Codex", "Claude", "Grok"):
        (version,) = (pinned[package] for package in pinned if name.lower() in package)
        assert version in found.rows[name]["cliVersion"]
        assert found.states(name) == ("yes", "yes", "yes", "not-run")
    own = {check["name"]: check["status"] for check in found.rows["Codex"]["enrichment"]["checks"]}
    assert own["config.load"] == "pass"
    assert mock.asked() == []


async def test_one_provider_is_enough_for_ok_and_the_absent_still_get_their_hint(world):
    found = await doctor(world, ASK_CURSOR_TIMEOUT_MS="5000", GMCPT_TIMEOUT_MS="7000")
    assert found.status == "ok"
    rows = "Gemini,Codex,Claude,Grok,Ollama,Antigravity,Copilot,opencode,Cursor Agent"
    assert ",".join(found.rows) == rows
    assert found.checks["Usable providers"]["message"] == "Ollama"
    assert "npm install" in found.checks["Provider: Codex"]["fix"]
    assert found.states("Grok") == ("no", "unknown", "yes", "not-run")
    assert found.states("Antigravity") == ("no", "unknown", "no", "not-run")
    limits = found.fields["environment"]
    assert (limits["cursorHarnessTimeoutMs"], limits["ollamaTimeoutMs"]) == (5000, 7000)
    assert (
        "Claude" not in (await doctor(world, CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="made-up")).rows
    )


async def test_it_fails_when_no_provider_is_usable(world):
    world.install("claude")
    codex(world)
    found = await doctor(world, ASK_OLLAMA_MODEL="absent")
    assert (found.status, found.verdicts["Usable providers"]) == ("error", "fail")
    assert "OPENROUTER_API_KEY" in found.checks["Usable providers"]["fix"]
    assert found.states("Codex") == found.states("Claude") == ("yes", "no", "yes", "not-run")
    assert "codex login" in found.checks["Provider: Codex"]["fix"]
    assert "ollama pull absent" in found.checks["Provider: Ollama"]["fix"]


async def test_probes_run_at_once(world):
    """Each of these six ends only when all have begun."""
    meet = 'touch "$HOME/met-{}"; until [ $(ls "$HOME" | grep -c ^met-) = 6 ]; do sleep 0.1; done'
    version = {"--version": meet.format("codex") + "; echo 1"}
    codex(world, doctor=meet.format("doctor"), login=meet.format("login"), **version)
    world.script("claude", f"#!/bin/sh\n{meet.format('claude$1')}; echo 2\n")
    found = await doctor(world)
    assert (found.rows["Codex"]["cliVersion"], found.rows["Claude"]["cliVersion"]) == ("1", "2")


async def test_a_flag_that_the_installed_cli_lacks_is_named(world):
    world.install("claude", "grok@grok-cli")
    claude, grok = (world.bin / "claude").resolve(), (world.bin / "grok").resolve()
    world.script("claude", f'#!/bin/sh\n{claude} "$@" | grep -v -e --safe-mode\n')
    refuse = "echo \"error: unexpected argument '--no-memory' found\" >&2; exit 2"
    world.script("grok", f'#!/bin/sh\ncase "$*" in *--no-memory*) {refuse};; esac\n{grok} "$@"\n')
    found = await doctor(world, ASK_GROK_HARNESS="grok-cli")
    assert "lacks --safe-mode, which" in found.checks["Flags: Claude"]["message"]
    assert "lacks --no-memory, which" in found.checks["Flags: Grok"]["message"]
    assert found.status == "warning"


async def test_a_broken_cli_is_unavailable_and_leaks_no_key(world):
    world.script("gemini", '#!/bin/sh\necho "bad key $GEMINI_API_KEY" >&2; exit 7\n')
    found = await doctor(world, **KEYS)
    assert found.rows["Gemini"]["error"].endswith("status 7: bad key [REDACTED]")
    assert (found.rows["Gemini"]["available"], found.status) == (False, "warning")


async def test_a_cli_that_is_slow_to_start_is_no_failure(world, monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 0.2)
    world.script("gemini", "#!/bin/sh\nexec sleep 600\n")
    found = await doctor(world)
    assert found.rows["Gemini"]["available"]
    assert found.checks["Provider: Gemini"]["message"].startswith("slow to start")
    assert "Gemini" in found.checks["Usable providers"]["message"]


async def test_a_host_that_is_slow_to_start_needs_no_step_by_hand(world, monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 0.2)
    world.script("opencode", "#!/bin/sh\nexec sleep 600\n")
    async with world.connect() as llm:
        reports = (
            await Survey.take(llm.router.directory, llm.router.directory.policy(world.project))
        ).reports([])
    (report,) = (each for each in reports if each.id == "opencode")
    assert (report.installed, report.error, report.manual) == (True, None, None)


@pytest.mark.parametrize(
    ("first_line", "verdict"), [("#!/usr/bin/env node", "fail"), ("#!/bin/sh", "skip")]
)
async def test_an_old_node_matters_only_to_a_cli_that_runs_on_it(world, first_line, verdict):
    world.script("node", "#!/bin/sh\necho v18.1.0\n")
    world.script("gemini", f"{first_line}\necho 1\n")
    found = await doctor(world)
    assert found.verdicts["Node.js version"] == verdict
    assert found.fields["environment"]["nodeOk"] == (verdict == "skip")


async def test_a_node_that_is_slow_to_answer_is_not_called_missing(world, monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 0.2)
    world.script("node", "#!/bin/sh\nexec sleep 600\n")
    found = await doctor(world)
    assert found.verdicts["Node.js version"] == "warn"
    assert "gave no answer within" in found.checks["Node.js version"]["message"]


async def test_cursor_is_asked_for_its_login_and_tried_where_it_is_trusted(world):
    agent = install_cursor(world)
    assert "agent login" in (await doctor(world)).checks["Provider: Cursor Agent"]["fix"]
    world.write(world.home / ".config/cursor/auth.json", "{}")
    assert (await doctor(world, live=True)).checks["Live: Cursor Agent"]["fix"] == (
        "Set ASK_CURSOR_MODEL."
    )
    found = await doctor(world, live=True, ASK_CURSOR_MODEL="grok-4.7-high")
    assert found.states("Cursor Agent") == ("yes", "yes", "yes", "yes")
    assert [call["cwd"] for call in agent.calls] == [str(world.project)]


async def test_a_key_that_would_be_billed_instead_of_a_subscription_is_pointed_out(world):
    world.install("claude")
    codex(world)
    assert (await doctor(world, **KEYS)).status == "ok"
    sign_in_with_made_up_plans(world)
    assert (await doctor(world)).status == "ok"
    found = await doctor(world, **KEYS)
    assert "CODEX_API_KEY" in found.checks["Billing: Codex"]["message"]
    assert "ANTHROPIC_API_KEY" in found.checks["Billing: Claude"]["message"]


async def test_codexs_own_report_is_passed_on_but_decides_nothing(world):
    words = {"a": "ok", "b": "failed", "c": "skipped", "d": "odd"}
    codex(world, doctor=own_report({key: {"status": word} for key, word in words.items()}))
    found = await doctor(world, **KEYS)
    enrichment = found.rows["Codex"]["enrichment"]
    assert [check["status"] for check in enrichment["checks"]] == ["pass", "fail", "skip", "warn"]
    assert (enrichment["overall"], found.status) == ("error", "ok")
    codex(world, doctor="echo '[1]'")
    assert "enrichment" not in (await doctor(world)).rows["Codex"]


async def test_grok_with_only_its_cli_is_told_which_variable_to_set(world):
    world.install("grok@grok-cli")
    found = await doctor(world)
    assert found.checks["Route: Grok"]["fix"] == "Set ASK_GROK_HARNESS=grok-cli."
    assert found.checks["Provider: Grok"]["message"] == "not signed in"
    found = await doctor(world, ASK_GROK_HARNESS="telnet")
    assert "xai-api or grok-cli" in found.checks["Provider: Grok"]["fix"]


async def test_endpoints_and_mistakes_in_the_config_file_get_lines(world, mock):
    table = f'base_url = "{mock.url}/v1"\nmodel = "m"\n'
    text = f'panle = []\n[providers.team]\n{table}[providers.paid]\n{table}api_key_env = "PAID"\n'
    found = await doctor(world, ASK_LLM_CONFIG=str(world.write(world.home / "config.toml", text)))
    assert found.states("team") == ("not-required", "not-required", "yes", "not-run")
    assert (found.verdicts["Provider: team"], found.verdicts["Provider: paid"]) == ("pass", "warn")
    assert "PAID" in found.checks["Provider: paid"]["message"]
    assert "panle" in found.checks["config.toml"]["message"]


async def test_a_projects_own_limits_and_its_mistakes_are_shown(world):
    world.write(".askllm.toml", 'providers = ["grok"]')
    world.script("claude", '#!/bin/sh\ntouch "$HOME/started"\n')
    found = await doctor(world, **KEYS)
    assert (found.states("Grok")[2], found.states("Ollama")[2]) == ("yes", "no")
    assert ".askllm.toml allows grok" in found.checks["Provider: Ollama"]["message"]
    world.write(".askllm.toml", "providers = 1")
    assert (await doctor(world)).verdicts[".askllm.toml"] == "fail"
    assert not (world.home / "started").exists()


async def test_live_asks_each_ready_provider_once_outside_the_project(world, mock):
    codex(world)
    mock.script = lambda request: {"xai": "[[auth]]", "ollama": "[[cap]]"}.get(request.vendor, "")
    found = await doctor(world, live=True, **KEYS)
    verdicts = [found.verdicts[f"Live: {name}"] for name in ("Codex", "Grok", "Ollama", "Gemini")]
    assert (verdicts, found.status) == (["pass", "fail", "fail", "skip"], "error")
    assert [found.states(name)[-1] for name in ("Codex", "Grok", "Gemini")] == ["yes", "no", "no"]
    assert "gpt-6-astra" in found.checks["Live: Codex"]["message"]
    (asked,) = mock.asked("openai")
    assert asked.body["reasoning"]["effort"] == "low"
    assert str(world.project) not in asked.text


async def test_live_never_hides_a_spent_quota_behind_a_fallback(world, mock):
    codex(world)
    mock.script = lambda request: "[[quota:astra]]"
    assert (await doctor(world, live=True, **KEYS)).verdicts["Live: Codex"] == "fail"
