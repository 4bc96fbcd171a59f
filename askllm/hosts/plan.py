"""What `setup` or `remove` would do to one host, and carrying that out with a backup."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from askllm.core.errors import AskError, RefusedError, UnavailableError
from askllm.core.text import shortened
from askllm.hosts import toml_text
from askllm.hosts.bundles import Arguments
from askllm.hosts.document import Document, Edit
from askllm.hosts.installation import Installation, Presence, run
from askllm.hosts.state import State
from askllm.hosts.table import NAME, Host

Action = Literal[
    "register",
    "replace",
    "up-to-date",
    "remove",
    "absent",
    "not-ours",
    "conflict",
    "manual",
    "skip",
]


_STATUS = {"register": "registered", "replace": "replaced", "remove": "removed", "skip": "skipped"}


@frozen(kw_only=True)
class Plan:
    """The commands run first, so that a failure leaves an earlier entry in place."""

    presence: Presence
    action: Action
    file: Path
    entry: dict[str, Any] = Factory(dict)  # what a new registration would hold
    reason: str | None = None
    commands: tuple[Arguments, ...] = ()
    edits: tuple[Edit, ...] = ()
    hook_edits: tuple[Edit, ...] = ()  # of `hooks`, where those have a file of their own
    hooks: Document | None = field(default=None, eq=False, repr=False)
    manual: str | None = None
    notes: tuple[str, ...] = ()
    state: State | None = field(default=None, eq=False, repr=False)

    @property
    def host(self) -> Host:
        return self.presence.host

    @property
    def changes(self) -> bool:
        return bool(self.commands or self.edits or self.hook_edits)

    @property
    def argvs(self) -> list[list[str]]:
        return [[self.host.programs[0], *arguments] for arguments in self.commands]

    @property
    def command_lines(self) -> list[str]:
        return [shlex.join(argv) for argv in self.argvs]

    def entry_by_hand(self) -> str:
        if self.host.syntax == "toml":
            entry = toml_text.written((self.host.table, NAME), self.entry).rstrip()
        else:
            entry = json.dumps({self.host.table: {NAME: self.entry}}, indent=2, ensure_ascii=False)
        return f"Merge this into {self.file}:\n{entry}"

    def left_alone(self, action: Action, reason: str, manual: str | None = None) -> "Plan":
        idle = evolve(self, commands=(), edits=(), hook_edits=())
        return evolve(idle, action=action, reason=reason, manual=manual)

    def checked(self) -> "Plan":
        """Raises RefusedError now if a file would stand in the way later."""
        assert self.state
        if self.edits:
            self.state.servers.edited(self.edits)
        if self.hooks and self.hook_edits:
            self.hooks.edited(self.hook_edits)
        if self.commands and self.state.bundle:
            self.state.bundle.settings.require_rewritable()
            if self.host.id == "claude":  # each of its commands rewrites this file too
                self.state.servers.require_rewritable()
        return self


@frozen
class Outcome:
    plan: Plan
    status: str
    detail: str | None = None
    backups: tuple[Path, ...] = ()

    @classmethod
    def of(cls, plan: Plan, backups: tuple[Path, ...] = ()) -> "Outcome":
        return cls(plan, _STATUS.get(plan.action, plan.action), plan.reason, backups)

    @property
    def is_change(self) -> bool:
        return self.status in ("registered", "replaced", "removed")

    @property
    def is_trouble(self) -> bool:
        return self.status in ("conflict", "manual", "failed", "skipped")


async def carry_out(
    agreed: Plan, plan_afresh: Callable[[], Plan], installation: Installation
) -> Outcome:
    plan = plan_afresh()  # the question may have stood for a long time
    if not plan.changes:
        return Outcome.of(plan)
    now, then = ((one.file, one.commands, one.edits, one.hook_edits) for one in (plan, agreed))
    if now != then:
        return Outcome(plan, "conflict", "its files changed after the preview; run this again")
    assert plan.state
    documents = [plan.state.servers] if plan.edits else []
    documents += [plan.state.bundle.settings] if plan.commands and plan.state.bundle else []
    documents += [plan.hooks] if plan.hooks and plan.hook_edits else []
    backups: list[Path] = []
    try:
        for document in documents:
            backups += filter(None, [document.back_up()])
        await _run_commands(plan, installation)
        if plan.edits:
            _edit(plan, plan_afresh() if plan.commands else plan)
        if plan.hooks and plan.hook_edits:
            plan.hooks.write(plan.hook_edits)
        if (after := plan_afresh()).changes or after.action in ("manual", "conflict"):
            raise UnavailableError("its files do not show the change afterwards")
    except AskError as error:
        return Outcome(plan, "failed", str(error), tuple(backups))
    return Outcome.of(plan, tuple(backups))


async def _run_commands(plan: Plan, installation: Installation) -> None:
    for arguments, line in zip(plan.commands, plan.command_lines, strict=True):
        output = await run(plan.presence, installation, arguments)
        if output.status:
            words = shortened(" ".join((output.stderr or output.stdout).split()), 300)
            raise UnavailableError(f"`{line}` exited with status {output.status}: {words}")


def _edit(plan: Plan, now: Plan) -> None:
    """`now` is later than the commands, which may have rewritten the file, or done nothing."""
    if not now.state or now.edits != plan.edits or (plan.commands and now.commands):
        raise RefusedError("its files do not show what the commands should have done")
    now.state.servers.write(plan.edits)
