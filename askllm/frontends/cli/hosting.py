"""Running `setup` and `remove`: a preview, one question for each host, and the results."""

import contextlib
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import evolve, frozen

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.text import decode
from askllm.frontends.cli import exits, output, piping
from askllm.hosts import wording as words
from askllm.hosts.installation import Installation, detect, locate
from askllm.hosts.plan import Outcome, Plan, carry_out
from askllm.hosts.planning import Variables, Wishes, plan_removal, plan_setup
from askllm.hosts.table import HOSTS, Host, hosts_named
from askllm.system.tasks import gather

_ABOUT_THE_BROKER = (
    "The broker is one background process for all of your windows and terminals. With it they\n"
    "start sooner and share warm providers. It starts on demand, and ends after 10 idle minutes."
)


@frozen(kw_only=True)
class Options:
    hosts: list[str] | None
    yes: bool
    dry_run: bool
    json: bool = False

    def chosen(self) -> tuple[Host, ...]:
        """Raises for bad usage, before anything is run."""
        hosts = HOSTS if self.hosts is None else hosts_named(self.hosts)
        if self.json and not self.dry_run:
            raise InvalidInputError("--json prints only a plan", "Add --dry-run.")
        if not (self.yes or self.dry_run or piping.is_typed()):
            remedy = "Add --yes to agree to every change, or --dry-run to see them."
            raise InvalidInputError("there is no terminal on which to ask", remedy)
        return hosts


def set_up(given: Options, *, bundles: bool, roots: Sequence[str], broker: bool = False) -> int:
    hosts = given.chosen()
    if broker and sys.platform == "win32":
        raise InvalidInputError("the broker does not run on Windows", "Leave out --broker.")
    folders = _folders(roots)

    async def work() -> int:
        installation = await Installation.find(os.environ)
        installation.require_durable()
        looks: list[Callable[[], Awaitable[Any]]] = [_needed_variables]
        looks += (partial(detect, host, installation) for host in hosts)
        variables, *found = await gather(looks)
        wishes = Wishes(bundles=bundles, roots=folders, variables=variables)
        plans = [plan_setup(presence, installation, wishes) for presence in found]
        if given.json:
            output.print_json(words.plans_fields(plans, installation))
            return 0
        output.print_text(words.setup_preview(plans, installation))

        async def change(plan: Plan) -> Outcome:
            wanted = wishes
            is_new = plan.action == "register"
            if is_new and not (plan.host.has_working_folder or wishes.roots or given.yes):
                wanted = evolve(wishes, roots=await _ask_for_roots())
                plan = plan_setup(plan.presence, installation, wanted)
            afresh = partial(plan_setup, plan.presence, installation, wanted)
            return await carry_out(plan, afresh, installation)

        status = await _go_through(plans, given, "Set up {}?", change)
        await _offer_broker(given, is_asked_for=broker)
        return status

    return exits.of_async(work)


def take_out(given: Options) -> int:
    hosts = given.chosen()

    async def work() -> int:
        installation = await Installation.find(os.environ)
        plans = [plan_removal(await locate(host, installation), installation) for host in hosts]
        output.print_text(words.preview(plans))

        async def change(plan: Plan) -> Outcome:
            afresh = partial(plan_removal, plan.presence, installation)
            return await carry_out(plan, afresh, installation)

        return await _go_through(plans, given, "Remove askllm from {}?", change)

    return exits.of_async(work)


async def _go_through(
    plans: list[Plan], given: Options, question: str, change: Callable[[Plan], Awaitable[Outcome]]
) -> int:
    if given.dry_run:
        return 0
    outcomes = []
    try:
        for plan in plans:
            if not plan.changes:
                if plan.presence.binary or given.hosts:
                    outcomes.append(Outcome.of(plan))
            elif given.yes or await _agrees(question.format(plan.host.name)):
                outcomes.append(await change(plan))
            else:
                outcomes.append(Outcome(plan, "declined"))
    finally:  # after Ctrl-C too, the user needs to know what was changed
        output.print_text(f"\n{words.results(outcomes)}")
    return int(any(outcome.is_trouble for outcome in outcomes))


async def _offer_broker(given: Options, *, is_asked_for: bool) -> None:
    from askllm.core.settings import Settings
    from askllm.service.config.file import config_path, save_broker
    from askllm.system.broker import wish

    settings = Settings(os.environ)
    if not is_asked_for:
        if given.yes or given.dry_run or wish(os.environ) is not None:
            return
        output.print_text(f"\n{_ABOUT_THE_BROKER}")
        if not await _agrees("Turn the broker on?"):
            return
    if given.dry_run:
        output.print_text(f"Would write `broker = true` in {config_path(settings)}.")
    else:
        output.print_text(f"Wrote `broker = true` in {save_broker(settings)}.")


async def _needed_variables() -> Variables:
    """The providers take a while to import, which is done while the hosts are starting."""
    await trio.sleep(0.05)
    from askllm.core.settings import Settings
    from askllm.service.config.file import load_settings
    from askllm.service.forwarding import needed_variables

    with contextlib.suppress(AskError):  # a broken config.toml is for `doctor` to explain
        return needed_variables(load_settings(os.environ))
    return needed_variables(Settings(os.environ))


def _folders(names: Sequence[str]) -> str:
    folders = [os.path.expanduser(name.strip().strip("'\"")) for name in names if name.strip()]
    for folder in folders:
        if not Path(folder).is_dir():
            raise InvalidInputError(f"{folder[:200]!r} is not a folder", "Name one that exists.")
    return os.pathsep.join(map(os.path.abspath, folders))


async def _ask_for_roots() -> str:
    question = f"Folders whose code it may attach, with {os.pathsep} between them (Enter for none):"
    while True:
        try:
            return _folders((await _ask(question)).split(os.pathsep))
        except InvalidInputError as error:
            output.print_aside(str(error))


async def _agrees(question: str) -> bool:
    return (await _ask(f"{question} [y/N]")).lower() in ("y", "yes")


async def _ask(question: str) -> str:
    sys.stdout.flush()
    print(question, end=" ", file=sys.stderr, flush=True)
    return decode(await piping.receive()).strip()
