"""Planning `setup`, and `remove`, which takes away only what runs this installation."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from attrs import evolve, frozen

from askllm.core.errors import RefusedError
from askllm.core.settings import DEPTH
from askllm.hosts import hooks
from askllm.hosts.bundles import Bundle
from askllm.hosts.document import Document, Edit
from askllm.hosts.installation import Installation, Presence
from askllm.hosts.plan import Plan
from askllm.hosts.state import Entry, State, read_state, server_file
from askllm.hosts.table import NAME, Host

_ROOTS = "ASK_LLM_ROOTS"


@frozen
class Variables:
    """The names of those that the server or a provider's program obeys."""

    names: tuple[str, ...] = ()
    in_use: tuple[str, ...] = ()  # set in this shell
    keys: frozenset[str] = frozenset()

    def withheld_by(self, host: Host) -> list[str]:
        """Of those in use."""
        if host.withholds is None:
            return []
        return [n for n in self.in_use if n in self.keys or re.search(host.withholds, n)]


@frozen(kw_only=True)
class Wishes:
    bundles: bool = True
    roots: str = ""  # for a host that has no working folder
    variables: Variables = Variables()


def plan_setup(presence: Presence, installation: Installation, wishes: Wishes) -> Plan:
    host = presence.host
    entry = host.launch(installation.server) | _additions(host, wishes)
    plan = Plan(
        presence=presence, action="register", file=server_file(host, installation), entry=entry
    )
    if not presence.binary:
        return plan.left_alone("skip", "it is not installed")
    try:
        state = read_state(host, installation)
        plan = evolve(plan, file=state.servers.path, state=state)
        plan = _decide(plan, state, installation, wishes)
        if wishes.bundles and plan.action != "conflict":
            plan = _with_pairing(plan, state, installation)
        if plan.changes and not presence.is_supported:
            lack = "answer in time; try again" if presence.is_slow else "version that is known"
            raise RefusedError(f"`{host.programs[0]} --version` gave no {lack}")
        return evolve(plan.checked(), notes=(*plan.notes, *_notes(host, state, wishes)))
    except RefusedError as refusal:
        return plan.left_alone("manual", refusal.cause, plan.entry_by_hand())


def _decide(plan: Plan, state: State, installation: Installation, wishes: Wishes) -> Plan:
    host, entry, bundle = plan.host, state.entry, state.bundle
    if entry and (obstacle := _obstacle(entry)):
        remedy = f"Fix, rename or delete it in {plan.file}, and run setup again."
        return plan.left_alone("conflict", f"its entry {NAME} {obstacle}", remedy)
    if bundle and bundle.state == "disabled":
        remedy = f"Enable it in {host.name}, or run `askllm remove --host {host.id}`."
        return plan.left_alone("conflict", f"the {bundle.noun} is disabled", remedy)

    # An entry that the user has added to is never deleted, since it may hold their keys.
    related = state.related
    spare = [name for name, found in related.items() if found.is_bare(plan.entry)]
    kept = [name for name in related if name not in spare and related[name].kind != "split"]
    if bundle and (
        bundle.state == "ours" or (wishes.bundles and installation.on_path and not kept)
    ):
        plan = _by_bundle(plan, bundle, spare)
    else:
        plan = _by_entry(plan, state, installation, wishes, spare, kept)
        if bundle and wishes.bundles:
            need = "the entry has settings of yours" if kept else "askllm is not on PATH"
            note = f"The {bundle.noun}, with its skills, is left out because {need}."
            plan = evolve(plan, notes=(note,))
    touched = {edit.path[1] for edit in plan.edits}
    doubles = [name for name in related if name not in touched]
    if not (bundle and bundle.state == "ours"):
        doubles = [name for name in doubles if name not in state.ours[:1]]
    if doubles:
        note = f"Kept for your settings: {', '.join(doubles)}. Delete what you no longer need."
        plan = evolve(plan, notes=(*plan.notes, note))
    return plan if plan.changes else evolve(plan, action="up-to-date")


def _with_pairing(plan: Plan, state: State, installation: Installation) -> Plan:
    """Whatever keeps the hooks out leaves the entry to be made."""
    host = plan.host
    if host.id not in hooks.DIALECTS or installation.places.platform == "win32":
        return plan
    try:
        if not installation.on_path:  # verdicts name its commands
            raise RefusedError("askllm is not on PATH")
        document = hooks.read_hooks(host, state.servers)
        if not (edits := tuple(hooks.adding(host, document, installation))):
            return plan
        document.edited(edits)
    except RefusedError as refusal:
        note = f"Pairing's hooks are left out because {refusal.cause}."
        return evolve(plan, notes=(*plan.notes, note))
    is_new = plan.action == "register"
    reasons = (plan.reason, "with pairing's hooks" if is_new else "pairing's hooks are set")
    return evolve(
        _editing_hooks(plan, document, edits),
        action="register" if is_new else "replace",
        reason="; ".join(filter(None, reasons)),
        notes=(*plan.notes, hooks.DIALECTS[host.id].note),
    )


def _without_pairing(plan: Plan, state: State, installation: Installation) -> Plan:
    if plan.host.id not in hooks.DIALECTS:
        return plan
    try:
        document = hooks.read_hooks(plan.host, state.servers)
        edits = tuple(hooks.removing(plan.host, document, installation))
    except RefusedError as refusal:
        return evolve(plan, notes=(f"Any hooks of askllm's are left, because {refusal.cause}.",))
    return _editing_hooks(plan, document, edits)


def _editing_hooks(plan: Plan, document: Document, edits: tuple[Edit, ...]) -> Plan:
    if document.path == plan.file:
        return evolve(plan, edits=plan.edits + edits)
    return evolve(plan, hooks=document, hook_edits=edits)


def _obstacle(entry: Entry) -> str | None:
    if entry.is_disabled:
        return "is disabled"
    if not entry.argv:
        return "has no command"
    if entry.kind == "other":  # its arguments are not shown, since they may hold a key
        return f"runs something else ({PureWindowsPath(entry.argv[0].split(' ')[0]).name})"
    return None


def _by_bundle(plan: Plan, bundle: Bundle, spare: list[str]) -> Plan:
    commands = {"absent": bundle.install, "earlier": bundle.uninstall + bundle.install}
    replaced = [f"the entry {name}" for name in spare]
    replaced += [f"an earlier {bundle.noun}"] if bundle.state == "earlier" else []
    instead = f", in place of {' and '.join(replaced)}" if replaced else ""
    return evolve(
        plan,
        action="replace" if replaced else "register",
        reason=f"by the {bundle.noun}, with skills and pairing{instead}",
        commands=commands.get(bundle.state, ()),
        edits=tuple(Edit((plan.host.table, name)) for name in spare),
    )


def _by_entry(
    plan: Plan,
    state: State,
    installation: Installation,
    wishes: Wishes,
    spare: list[str],
    kept: list[str],
) -> Plan:
    host, bundle = plan.host, state.bundle
    name = NAME if state.entry else next(iter(state.ours + kept), NAME)
    entry, path = state.entries.get(name), (host.table, name)
    replaced = [other for other in spare if other != name]
    edits = [Edit((host.table, other)) for other in replaced]
    is_stale = entry is not None and (entry.kind != "ours" or entry.is_by_name)
    unnamed: list[Edit] = []
    if not entry:
        edits.append(Edit(path, plan.entry))
    else:
        if is_stale:
            launch = host.launch(installation.server)
            edits += (Edit((*path, key), value) for key, value in launch.items())
            edits += _merged(
                path, entry.fields, _forwarding(host, wishes, host.additions(entry.fields))
            )
        else:
            unnamed += _merged(path, entry.fields, _forwarding(host, wishes, {}))
            edits += unnamed
        edits += _root_edits(plan, path, entry, wishes)
    if entry and entry.kind != "ours":
        replaced.insert(0, name)
    retired = bundle.uninstall if bundle and bundle.state == "earlier" else ()
    reasons = [f"{', '.join(replaced)} ran an earlier or second Ask LLM"] if replaced else []
    reasons += [f"{name} relied on the host's PATH"] if is_stale and name not in replaced else []
    reasons += [f"{name} did not name all the variables that askllm needs"] if unnamed else []
    reasons += [f"an earlier {bundle.noun} is installed"] if bundle and retired else []
    reasons += [f"its entry is named {name}"] if name != NAME else []
    return evolve(
        plan,
        action="replace" if entry or replaced or retired else "register",
        reason="; ".join(reasons) or None,
        commands=retired,
        edits=tuple(edits),
    )


def _roots(host: Host, wishes: Wishes) -> dict[str, str]:
    return {_ROOTS: wishes.roots} if wishes.roots and not host.has_working_folder else {}


def _root_edits(plan: Plan, path: tuple[str, str], entry: Entry, wishes: Wishes) -> Iterator[Edit]:
    key = plan.host.env_key
    if not (roots := _roots(plan.host, wishes)):
        return
    if not (env := entry.fields.get(key)):
        yield Edit((*path, key), roots)
    elif not isinstance(env, dict):
        raise RefusedError(f'in {plan.file}, "{key}" of {path[1]} is not a table')
    elif env.get(_ROOTS) != wishes.roots:
        yield Edit((*path, key, _ROOTS), wishes.roots)


def _additions(host: Host, wishes: Wishes) -> dict[str, Any]:
    added = _forwarding(host, wishes, host.additions({}))
    if roots := _roots(host, wishes):
        added[host.env_key] = added.get(host.env_key, {}) | roots
    return added


def _forwarding(host: Host, wishes: Wishes, fields: dict[str, Any]) -> dict[str, Any]:
    """`fields`, with the names of the variables that the host would withhold."""
    if host.forwards_by == "list":  # without the depth, a Codex that askllm started could ask on
        return fields | {"env_vars": list(dict.fromkeys((DEPTH.name, *wishes.variables.names)))}
    # Only those in use: a reference to one that is unset would set it, to nothing.
    if host.forwards_by == "reference" and (names := wishes.variables.withheld_by(host)):
        references = {name: f"${{{name}}}" for name in names}
        return fields | {host.env_key: fields.get(host.env_key, {}) | references}
    return fields


def _merged(path: tuple[str, ...], existing: Any, added: dict[str, Any]) -> Iterator[Edit]:
    """The edits that add whatever `existing` lacks."""
    for key, value in added.items():
        if existing.get(key) is None:
            yield Edit((*path, key), value)
        elif isinstance(value, list) and isinstance(existing[key], list):
            if lacking := [item for item in value if item not in existing[key]]:
                yield Edit((*path, key), existing[key] + lacking)
        elif isinstance(value, dict) and isinstance(existing[key], dict):
            yield from _merged((*path, key), existing[key], value)


def _notes(host: Host, state: State, wishes: Wishes) -> Iterator[str]:
    fields = state.registration.fields if state.registration else {}
    passed = env if isinstance(env := fields.get(host.env_key), dict) else {}
    withheld = wishes.variables.withheld_by(host)
    lacking = [name for name in withheld if name not in (*passed, *_roots(host, wishes))]
    if lacking and not host.forwards_by:
        yield (
            f"{host.name} does not pass {', '.join(lacking)} on to askllm. "
            "Sign in to the provider's CLI, or set what you need in the entry's env."
        )
    if withheld and host.forwards_by == "reference":
        yield (
            "Run `gemini mcp add` and `gemini mcp remove` without your keys set: "
            "they save each variable's value in place of its name."
        )
    if not host.has_working_folder and not wishes.roots and _ROOTS not in passed:
        yield f"To let it attach code, run `askllm setup --host {host.id} --root FOLDER`."
    if host.note:
        yield host.note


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
        plan = _without_pairing(plan, state, installation)
        if plan.changes:
            return plan.checked()
    except RefusedError as refusal:
        steps = [f"Run: {line}" for line in plan.command_lines]
        steps.append(f"Delete any entry {NAME} under {host.table} in {plan.file}.")
        if plan.hook_edits or host.id == "gemini":
            steps.append(f"Delete any hooks that end in `--host {host.id}`.")
        return plan.left_alone("manual", refusal.cause, "\n".join(steps))
    if NAME in state.related:
        return plan.left_alone("not-ours", f"its entry {NAME} runs another installation")
    if state.entry:
        return plan.left_alone("not-ours", f"its entry {NAME} is disabled or runs something else")
    if bundle and bundle.state == "earlier":
        return plan.left_alone("not-ours", f"its {bundle.noun} is another installation's")
    return evolve(plan, action="absent")
