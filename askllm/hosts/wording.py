"""Plans for hosts and their outcomes, as JSON and as text."""

import json
from collections.abc import Iterator, Sequence

from askllm.core.json_fields import Json, present
from askllm.hosts.installation import Installation
from askllm.hosts.plan import Outcome, Plan
from askllm.hosts.table import NAME

RESTART = {"new-session": "start a new session", "app-restart": "restart the application"}


def plans_fields(plans: Sequence[Plan], installation: Installation) -> Json:
    source = "global-bin" if installation.is_the_one_on_path else "package-dist"
    return {
        "schema": "ask-llm.setup-plan",
        "schemaVersion": 1,
        "dryRun": True,
        "server": {"path": installation.server, "source": source},
        "hosts": [_plan_fields(plan) for plan in plans],
        "otherClients": {"snippet": _snippet(installation)},
    }


def _plan_fields(plan: Plan) -> Json:
    host = plan.host
    registration = {
        "kind": "toml" if host.syntax == "toml" else "json",
        "file": str(plan.file),
        "keyPath": [host.table, NAME],
        "entry": plan.entry,
    }
    if plan.commands and not any(edit.value for edit in plan.edits):
        command = " && ".join(plan.command_lines)
        registration = {"kind": "command", "argv": plan.argvs[-1], "command": command}
    return present(
        {
            "id": host.id,
            "name": host.name,
            "installed": bool(plan.presence.binary),
            "version": plan.presence.version,
            "action": plan.action,
            "reason": plan.reason,
            "manual": plan.manual,
            "restart": host.restart,
            "registration": registration,
            "steps": list(_steps(plan)),
            "notes": list(plan.notes),
        }
    )


def _snippet(installation: Installation) -> Json:
    return {"mcpServers": {NAME: {"command": installation.server, "args": []}}}


def setup_preview(plans: Sequence[Plan], installation: Installation) -> str:
    snippet = json.dumps(_snippet(installation), ensure_ascii=False)
    return f"Server: {installation.server}\n\n{preview(plans)}\n\nOther MCP clients:\n  {snippet}"


def preview(plans: Sequence[Plan]) -> str:
    lines = ["Hosts:"]
    for plan in plans:
        title = " ".join(filter(None, (plan.host.name, plan.presence.version)))
        details = [*_steps(plan), *(plan.manual or "").splitlines()]
        lines += _item(title, plan.action, plan.reason, details + [f"! {n}" for n in plan.notes])
    return "\n".join(lines)


def _steps(plan: Plan) -> Iterator[str]:
    yield from (f"run {line}" for line in plan.command_lines)
    files = {plan.file: plan.edits} | ({plan.hooks.path: plan.hook_edits} if plan.hooks else {})
    for file, edits in files.items():
        if edits:
            yield f"in {file}:"
        for edit in edits:
            key, value = ".".join(map(str, edit.path)), json.dumps(edit.value, ensure_ascii=False)
            yield f"  delete {key}" if edit.value is None else f"  set {key} = {value}"


def results(outcomes: Sequence[Outcome]) -> str:
    lines = ["Results:"]
    for outcome in outcomes:
        host, details = outcome.plan.host, [f"backup: {path}" for path in outcome.backups]
        if outcome.is_change:
            details.append(f"next: {RESTART[host.restart]}")
        elif outcome.plan.manual:
            details.append("next: the step by hand that is shown above")
        lines += _item(host.name, outcome.status, outcome.detail, details)
    if any(outcome.backups for outcome in outcomes):
        lines.append("A backup may hold credentials. Delete it once the host works.")
    if not any(outcome.is_change or outcome.status == "failed" for outcome in outcomes):
        lines.append("No changes.")
    return "\n".join(lines)


def _item(title: str, word: str, reason: str | None, details: list[str]) -> list[str]:
    heading = f"  - {title}: {word}" + (f" ({reason})" if reason else "")
    return [" ".join(line.splitlines()) for line in (heading, *(f"      {d}" for d in details))]
