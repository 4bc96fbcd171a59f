"""Which providers exist, which route serves a seat, and which are ready."""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from askllm.actors.admission import admit, listed_as
from askllm.actors.billing import payment_for
from askllm.context.policy import Policy, read_policy
from askllm.core.errors import (
    AskError,
    AuthError,
    InvalidInputError,
    QuotaError,
    RefusedError,
    UnavailableError,
)
from askllm.core.panel import Seat, Skipped, parse_seats
from askllm.core.question import Question
from askllm.core.receipt import Browse
from askllm.core.settings import Settings, Variable
from askllm.providers.base import Provider, Runtime
from askllm.system.log import describe_bug
from askllm.system.search_path import SearchPath
from askllm.system.tasks import gather

_log = logging.getLogger(__name__)

PANEL = Variable("ASK_LLM_PANEL", "Seats to ask when a call names none, separated by commas.")
_UNNAMED = (None, "provider-default")  # as a harness


@frozen
class Readiness:
    """Ready means not known to fail: nothing short of a call proves a login."""

    provider: str
    obstacle: AskError | None
    harness: str | None = None  # where it is not the provider's usual one


class Directory:
    """As one caller sees them."""

    def __init__(self, providers: Sequence[Provider], settings: Settings, host: str = "") -> None:
        self.providers = tuple(providers)
        self.host = host  # the name that the MCP client gave, if there is one
        self.settings = settings

    def runtime(self) -> Runtime:
        """With the caller's whole environment, of which shared providers have only a part."""
        shared = self.providers[0].runtime
        if shared.settings is self.settings:
            return shared
        return evolve(shared, settings=self.settings, path=SearchPath(self.settings))

    def names(self) -> list[str]:
        """The providers that callers are offered, whether or not they are ready."""
        own = (p for p in self.providers if p.is_offered() and not p.spec.answers_for)
        open_to_us = (p for p in own if not p.objection(self.settings, self.host))
        return list(dict.fromkeys(provider.spec.name for provider in open_to_us))

    def find(self, name: str, harness: str | None = None) -> Provider:
        own = [p for p in self.providers if p.spec.name == name and not p.spec.answers_for]
        if not own:
            raise self._unknown(name)
        routes = {p.spec.harness: p for p in self.providers if name in p.spec.answers_for}
        routes |= {provider.spec.harness_name: provider for provider in own}
        source = "`harness`"
        if harness in _UNNAMED:
            choice = self.harness_choice(name)
            if not (choice and self.settings.text(choice)):
                return own[0]
            source, harness = choice.name, self.settings.text(choice).lower()
        if harness not in routes:
            raise InvalidInputError(f"{source} is {harness!r}, which {name} does not have.")
        return routes[harness]

    def harness_choice(self, name: str) -> Variable | None:
        choices = (p.spec.harness_choice for p in self.providers if p.spec.name == name)
        return next(filter(None, choices), None)

    async def routed(self, seat: Seat, earlier: Sequence[Seat] = ()) -> Seat:
        """The seat, with its harness written out if that is an API in place of the vendor's CLI.

        Only a CLI that is not installed gives way, never one that fails. The seats of an
        `earlier` turn keep their route.
        """
        own = (p for p in self.providers if p.spec.name == seat.provider)
        api = next((p for p in own if p.spec.stands_for_cli), None)
        if seat.harness not in _UNNAMED or not api:
            return seat
        before = {one.harness for one in earlier if one.provider == seat.provider}
        choice = api.spec.harness_choice
        chosen = self.settings.text(choice).lower() if choice else ""
        if before & {*_UNNAMED, cli := f"{seat.provider}-cli"}:
            return evolve(seat, harness=cli if chosen not in ("", cli) else None)
        if api.spec.harness in (*before, chosen) or (not chosen and await api.replaces_cli()):
            return evolve(seat, harness=api.spec.harness)
        return seat

    async def serving(self, name: str, harness: str | None = None) -> Provider:
        return self.find(name, (await self.routed(Seat(name, harness))).harness)

    def _unknown(self, name: str) -> InvalidInputError:
        cause = f"`provider` is {name!r}, which is not one of {', '.join(self.names())}."
        if spec := next((p.spec for p in self.providers if p.spec.name == name), None):
            seat = f"{spec.answers_for[0]}@{spec.harness}:MODEL"
            return InvalidInputError(cause, f"{spec.title} is a harness: name a seat like {seat}.")
        faults = " ".join(str(m.error) for m in self.settings.mistakes if not m.provider)
        return InvalidInputError(cause, faults)

    def policy(self, workspace: Path) -> Policy:
        """What the project allows."""
        policy = read_policy(workspace)
        policy.check_spelling({provider.spec.name for provider in self.providers})
        return policy

    def check(self, question: Question) -> Provider:
        """The provider that would take `question`, or the refusal. Starts nothing."""
        return self.admit(question)[0]

    def admit(self, question: Question) -> tuple[Provider, Browse]:
        provider = self.find(question.provider, question.harness)
        browse = admit(question, provider, self.policy(question.workspace))
        self.check_caller(provider)
        return provider, browse

    def check_caller(self, provider: Provider) -> None:
        if objection := provider.objection(self.settings, self.host):
            raise objection

    async def readiness(self, workspace: Path) -> list[Readiness]:
        """Probed afresh, all at once, so that a provider that appears later needs no restart."""
        found = await gather(partial(self.probe, name, None, workspace) for name in self.names())
        return sorted(found, key=lambda entry: bool(entry.harness))  # installed CLIs before keys

    async def probe(self, name: str, harness: str | None, workspace: Path) -> Readiness:
        try:
            harness = (await self.routed(Seat(name, harness))).harness
            provider = self.find(name, harness)
            # A probe may start the provider's program, so the project has its say first.
            self.policy(workspace).permit(listed_as(name, provider.spec))
            self.check_caller(provider)
            provider.check(Question(provider=name, harness=harness, prompt="", workspace=workspace))
            await provider.probe()
        except AskError as obstacle:
            return Readiness(name, obstacle, harness)
        except Exception as bug:
            _log.error("probing %s failed: %s", name, describe_bug(bug))
            return Readiness(name, UnavailableError(f"its probe failed ({describe_bug(bug)})"))
        return Readiness(name, None, harness)

    async def ready(self, workspace: Path) -> list[str]:
        return [found.provider for found in await self.readiness(workspace) if not found.obstacle]

    async def default_panel(
        self,
        size: int | None,
        workspace: Path,
        last: Collection[str] = (),
        *,
        keys_last: bool = False,
    ) -> tuple[list[Seat], list[Skipped]]:
        """The user's panel, else every ready provider, or the best `size` reviewers among them.

        With `keys_last`, an API that bills a key comes even after the providers in `last`.
        """
        policy = self.policy(workspace)
        if seats := parse_seats(self.settings.text(PANEL)):
            return self._permitted([await self.routed(seat) for seat in seats], policy)
        specs = {provider.spec.name: provider.spec for provider in self.providers}
        found = await self.readiness(workspace)
        usual = [one for one in found if specs[one.provider].on_default_panel == "always"]
        if size:
            ranks = {name: spec.review_rank for name, spec in specs.items()}
            usual.sort(
                key=lambda one: (one.provider in last, bool(one.harness), ranks[one.provider])
            )
        if keys_last:
            usual.sort(key=self._is_a_key)
        skipped, lapsed = [], 0  # the place of a CLI that is signed out or spent goes to no key
        for one in usual:
            if one.obstacle:
                skipped.append(Skipped(one.provider, one.obstacle))
                is_lapse = isinstance(one.obstacle, AuthError | QuotaError)
                lapsed += is_lapse and bool(self.find(one.provider, one.harness).spec.program)
            elif not (one.harness and size and len(seats) + lapsed >= size):
                seats.append(Seat(one.provider, one.harness))
            if len(seats) == size:
                break
        ready = sorted((one.provider for one in found if not one.obstacle), key=last.__contains__)
        for role in ("if-alone", "last-resort"):
            alone = [Seat(name) for name in ready if specs[name].on_default_panel == role]
            unmetered = [seat for seat in alone if not self._is_metered(seat, workspace)]
            seats = seats or (unmetered or ([] if lapsed else alone))[:size]
        return seats, skipped

    async def stand_ins(self, workspace: Path, last: Collection[str], spent: Seat) -> list[Seat]:
        """Who may take a default reviewer's place, best first. Nobody, if the user has a panel.

        A metered seat stands in only for another.
        """
        if parse_seats(self.settings.text(PANEL)):
            return []
        seats, _ = await self.default_panel(len(self.providers), workspace, last)
        if self._is_metered(spent, workspace):
            return seats
        return [seat for seat in seats if not self._is_metered(seat, workspace)]

    def _is_a_key(self, one: Readiness) -> bool:
        return not one.obstacle and self.find(one.provider, one.harness).spec.billing == "metered"

    def _is_metered(self, seat: Seat, workspace: Path) -> bool:
        provider = self.find(seat.provider, seat.harness)
        question = Question(provider=seat.provider, prompt="", workspace=workspace)
        model = seat.model or provider.settings.text(provider.spec.models.default)
        return payment_for(provider, question, model).billing == "metered"

    def _permitted(self, panel: list[Seat], policy: Policy) -> tuple[list[Seat], list[Skipped]]:
        seats, skipped = [], []
        for seat in panel:
            try:
                policy.permit(listed_as(seat.provider, self.find(seat.provider, seat.harness).spec))
            except RefusedError as refusal:
                skipped.append(Skipped(seat.provider, refusal))
            else:
                seats.append(seat)
        return seats, skipped
