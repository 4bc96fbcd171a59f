"""Which providers exist, which route serves a seat, and which are ready."""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from askllm.actors.admission import admit, listed_as
from askllm.context.policy import Policy, read_policy
from askllm.core.errors import AskError, InvalidInputError, RefusedError, UnavailableError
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


@frozen
class Readiness:
    """Ready means not known to fail: nothing short of a call proves a login."""

    provider: str
    obstacle: AskError | None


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
        routes |= {provider.spec.harness or f"{name}-cli": provider for provider in own}
        source = "`harness`"
        if harness in (None, "provider-default"):
            choice = own[0].spec.harness_choice
            if not choice:
                return own[0]
            source, harness = choice.name, self.settings.text(choice).lower()
        if harness not in routes:
            raise InvalidInputError(f"{source} is {harness!r}, which {name} does not have.")
        return routes[harness]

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
        return await gather(partial(self.probe, name, None, workspace) for name in self.names())

    async def probe(self, name: str, harness: str | None, workspace: Path) -> Readiness:
        try:
            provider = self.find(name, harness)
            # A probe may start the provider's program, so the project has its say first.
            self.policy(workspace).permit(listed_as(name, provider.spec))
            self.check_caller(provider)
            provider.check(Question(provider=name, harness=harness, prompt="", workspace=Path()))
            await provider.probe()
        except AskError as obstacle:
            return Readiness(name, obstacle)
        except Exception as bug:
            _log.error("probing %s failed: %s", name, describe_bug(bug))
            return Readiness(name, UnavailableError(f"its probe failed ({describe_bug(bug)})"))
        return Readiness(name, None)

    async def ready(self, workspace: Path) -> list[str]:
        return [found.provider for found in await self.readiness(workspace) if not found.obstacle]

    async def default_panel(
        self, size: int | None, workspace: Path, last: Collection[str] = ()
    ) -> tuple[list[Seat], list[Skipped]]:
        """The user's panel, else every ready provider, or the best `size` reviewers among them."""
        policy = self.policy(workspace)
        if seats := parse_seats(self.settings.text(PANEL)):
            return self._permitted(seats, policy)
        roles = {provider.spec.name: provider.spec.on_default_panel for provider in self.providers}
        found = {entry.provider: entry.obstacle for entry in await self.readiness(workspace)}
        candidates = [name for name in found if roles[name] == "always"]
        if size:
            ranks = {p.spec.name: p.spec.review_rank for p in self.providers}
            candidates.sort(key=lambda name: (name in last, ranks[name]))
        skipped = []
        for name in candidates:
            if obstacle := found[name]:
                skipped.append(Skipped(name, obstacle))
            else:
                seats.append(Seat(name))
            if len(seats) == size:
                break
        last_resort = [
            Seat(name) for name in found if roles[name] == "if-alone" and not found[name]
        ]
        return seats or last_resort, skipped

    async def stand_ins(self, workspace: Path, last: Collection[str]) -> list[Seat]:
        """Who may take a default reviewer's place, best first. Nobody, if the user has a panel."""
        if parse_seats(self.settings.text(PANEL)):
            return []
        return (await self.default_panel(len(self.providers), workspace, last))[0]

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
