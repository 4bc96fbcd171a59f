"""What `connect()` gives, and what every front end calls."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, get_args

from attrs import evolve

from askllm.actors.directory import Readiness
from askllm.actors.router import Router
from askllm.context.workspace import resolve_workspace
from askllm.core.answer import Answer
from askllm.core.errors import InvalidInputError, NotInstalledError
from askllm.core.panel import Panel, Seat
from askllm.core.progress import Listener
from askllm.core.question import Effort, Question, Sandbox
from askllm.core.settings import Settings, Variable
from askllm.core.text import well_formed
from askllm.core.totals import Totals
from askllm.features.ask.follow_up import carrying_on, folder_of, recall, replayed_to_all, speakers
from askllm.features.ask.run import rehearse, rehearse_panel
from askllm.features.attaching import Files, prepare, selection_of
from askllm.features.review.result import Review
from askllm.features.review.run import prepare_review
from askllm.features.seating import choose_seats, question_for
from askllm.service.kinds import ASK, COMPARE
from askllm.service.plans import already_done, asking, comparing, reviewing
from askllm.service.service import Runner
from askllm.service.work import R, Work

PROVIDER = Variable(
    "ASK_LLM_PROVIDER", "The seat that `askllm ask` and `Client.ask` use when none is named."
)


P = ParamSpec("P")


def _as_job(
    plan: "Callable[Concatenate[Client, P], Awaitable[Work[R]]]",
) -> "Callable[Concatenate[Client, P], Coroutine[Any, Any, R]]":
    """A method that plans the work, runs it as a job, and gives the result."""

    @wraps(plan)
    async def run(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await client.jobs.run(await plan(client, *args, **kwargs))

    planned = inspect.signature(plan)
    (result,) = get_args(planned.return_annotation)
    vars(run)["__signature__"] = planned.replace(return_annotation=result)  # for `help`
    run.__name__ = run.__name__.removeprefix("plan_")
    return run


class Client:
    """`ask`, `ask_many` and `review` each have a twin, `plan_...`, that stops before any model is
    called. A front end that may have to leave before the answer comes runs that plan itself."""

    def __init__(self, router: Router, settings: Settings, jobs: Runner) -> None:
        # For askllm's own front ends and workflows; not part of the public API.
        self.router = router
        self.settings = settings
        self.jobs = jobs

    async def plan_ask(
        self,
        prompt: str,
        *,
        provider: str | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        piped: str = "",
        workspace: str | PathLike[str] | None = None,
        roots: Sequence[Path] = (),
        dry_run: bool = False,
        model: str | None = None,
        harness: str | None = None,
        session_id: str | None = None,
        continue_from: str | None = None,
        effort: Effort | None = None,
        include_dirs: Sequence[str] | None = None,
        preferred: bool | None = None,
        sandbox: Sandbox | None = None,
        no_fallback: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Work[Answer]:
        """Ask one provider, or raise an `AskError`. Check `status`: an answer can be partial.

        `provider` is a name or a seat, `provider[@harness][:model]`; by default, the first that
        is ready. `session_id` is "" to open a session, or an earlier answer's id to continue it.
        `continue_from` is an earlier result's `job_id`, whose conversation any provider can carry
        on; its seat and workspace are then the defaults. `timeout` is in seconds.

        `files`, `diff` and `patch` (a unified diff's text) attach code, as does `@path` in the
        prompt. `piped` is text that follows the prompt, without its secrets. `workspace` must lie
        in the working folder or in one of `roots`, whose first is the default. The answer's
        `context` is the receipt; with `dry_run`, no model is called.
        """
        earlier = (continue_from or "").strip()
        turns = await recall(self.jobs.history, earlier) if earlier else []
        if turns:
            workspace = workspace or folder_of(turns[-1])
            if provider is None:
                provider = next(map(str, speakers(turns[-1].job)), None)
        root = await resolve_workspace(self.settings, workspace, roots)
        seat = await self._default_seat(root) if provider is None else Seat.parse(provider)
        question = Question(
            provider=seat.provider,
            prompt=well_formed(prompt),
            workspace=root,
            harness=harness or seat.harness,
            model=(model or "").strip() or seat.model,
            session_id=session_id,
            effort=effort,
            include_dirs=None if include_dirs is None else tuple(include_dirs),
            preferred=preferred,
            sandbox=sandbox,
            no_fallback=no_fallback,
            timeout=timeout,
        )
        selection = selection_of(files, diff, patch)
        prepared = await prepare(self.router, self.settings, question, [question], selection, piped)
        if turns:
            work = await carrying_on(self.router, self.settings, self.jobs.history, turns, prepared)
            question = work.questions[0]
        else:
            question = prepared.questions[0]
            work = asking(self.router, question, prepared.prompt)
        if dry_run:
            return already_done(ASK, rehearse(self.router, question), prepared.prompt, root)
        self.router.check(question)  # what would be refused never becomes a job
        return evolve(work, code=prepared.attachment.inventory, on_progress=on_progress)

    ask = _as_job(plan_ask)

    async def plan_ask_many(
        self,
        prompt: str,
        *,
        providers: str | Sequence[str | Seat] | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        piped: str = "",
        workspace: str | PathLike[str] | None = None,
        roots: Sequence[Path] = (),
        dry_run: bool = False,
        continue_from: str | None = None,
        effort: Effort | None = None,
        no_fallback: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Work[Panel]:
        """Ask several seats at once; by default, all that are ready. A seat's failure is in its
        outcome, and is never raised. Code is named as for `ask`, and is read once.

        With `continue_from`, each seat is told that job's conversation. If several seats answered
        it, they are the default.
        """
        if not (prompt.strip() or piped.strip()):
            raise InvalidInputError("`prompt` is empty.")
        earlier = (continue_from or "").strip()
        turns = await recall(self.jobs.history, earlier) if earlier else []
        if turns:
            workspace = workspace or folder_of(turns[-1])
            if providers is None and len(answered := speakers(turns[-1].job)) > 1:
                providers = answered
        root = await resolve_workspace(self.settings, workspace, roots)
        template = Question(
            provider="",
            prompt=well_formed(prompt),
            workspace=root,
            effort=effort,
            no_fallback=no_fallback,
            timeout=timeout,
        )
        directory = self.router.directory
        seating = await choose_seats(directory, providers, workspace=root)
        questions = [question_for(directory, seat, template) for seat in seating.seats]
        selection = selection_of(files, diff, patch)
        prepared = await prepare(self.router, self.settings, template, questions, selection, piped)
        if turns:
            prepared = await replayed_to_all(self.router, self.settings, turns, prepared)
        if dry_run:
            context = prepared.context or prepared.attachment.receipt
            panel = rehearse_panel(self.router, seating, prepared.questions, context)
            return already_done(COMPARE, panel, prepared.prompt, root)
        work = comparing(seating, prepared)
        return evolve(work, follows=earlier or None, on_progress=on_progress)

    ask_many = _as_job(plan_ask_many)

    async def plan_review(
        self,
        *,
        providers: str | Sequence[str | Seat] | None = None,
        files: Files | None = None,
        diff: str | None = None,
        patch: str | None = None,
        focus: str | None = None,
        workspace: str | PathLike[str] | None = None,
        roots: Sequence[Path] = (),
        min_confidence: int = 0,
        effort: Effort | None = None,
        dry_run: bool = False,
        timeout: float | None = None,
        on_progress: Listener | None = None,
    ) -> Work[Review]:
        """Have several seats review code, named as for `ask`; by default, two seats and the
        uncommitted work. Check `status`: a seat's failure is never raised."""
        plan = await prepare_review(
            self.router,
            self.settings,
            await resolve_workspace(self.settings, workspace, roots),
            selection_of(files, diff, patch),
            providers=providers,
            focus=focus,
            effort=effort,
            min_confidence=min_confidence,
            timeout=timeout,
            dry_run=dry_run,
        )
        return evolve(reviewing(plan), on_progress=on_progress)

    review = _as_job(plan_review)

    async def providers(self) -> list[Readiness]:
        """Each provider on offer, and what stands in its way, if anything. Calls no model."""
        return await self.router.directory.readiness()

    def usage(self) -> Totals:
        """What has been answered, and what has failed, since `connect()`."""
        return self.router.totals

    async def _default_seat(self, workspace: Path) -> Seat:
        if chosen := self.settings.given(PROVIDER):
            return Seat.parse(chosen)
        seats, skipped = await self.router.directory.default_panel(1, workspace)
        if not seats:
            obstacles = "".join(f"\n- {entry.provider}: {entry.reason}" for entry in skipped)
            raise NotInstalledError("No provider is ready.", f"Set one up:{obstacles}")
        return seats[0]
