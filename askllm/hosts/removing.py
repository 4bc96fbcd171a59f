"""Planning `remove`, which takes away only what runs this installation."""

from attrs import evolve

from askllm.core.errors import RefusedError
from askllm.hosts.detection import Presence
from askllm.hosts.document import Edit
from askllm.hosts.installation import Installation
from askllm.hosts.plan import Plan
from askllm.hosts.state import read_state, server_file
from askllm.hosts.table import NAME


def plan_removal(presence: Presence, installation: Installation) -> Plan:
    host = presence.host
    plan = Plan(presence=presence, action="remove", file=server_file(host, installation))
    if not presence.binary:
        return plan.left_alone("skip", "it is not installed")
    try:
        state = read_state(host, installation)
        bundle = state.bundle
        plan = evolve(
            plan,
            file=state.servers.path,
            state=state,
            commands=bundle.uninstall if bundle and bundle.state != "earlier" else (),
            edits=tuple(Edit((host.table, name)) for name in state.ours),
        )
        if plan.changes:
            return plan.checked()
    except RefusedError as refusal:
        steps = [f"Run: {line}" for line in plan.command_lines]
        steps.append(f"Delete any entry {NAME} under {host.table} in {plan.file}.")
        return plan.left_alone("manual", refusal.cause, "\n".join(steps))
    if NAME in state.related:
        return plan.left_alone("not-ours", f"its entry {NAME} runs another installation")
    if state.entry:
        return plan.left_alone("not-ours", f"its entry {NAME} is disabled or runs something else")
    if bundle and bundle.state == "earlier":
        return plan.left_alone("not-ours", f"its {bundle.noun} is another installation's")
    return evolve(plan, action="absent")
