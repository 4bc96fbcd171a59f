"""The whole diagnosis: the machine, each provider, and with `live` one word from each model."""

import contextlib
import tempfile
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from askllm.actors.directory import Directory
from askllm.context.policy import FILE_NAME, Policy, Rules
from askllm.core.errors import AskError
from askllm.core.models import provider_of
from askllm.core.question import Question
from askllm.core.requests import DoctorRequest
from askllm.core.text import shortened
from askllm.features.doctor import environment
from askllm.features.doctor.examination import Examination, examine, with_browsing
from askllm.features.doctor.hosts import HostReport, Survey
from askllm.features.doctor.result import Check, ProviderReport, Report, status_of
from askllm.features.seating import SET_A_KEY
from askllm.features.steps import Steps
from askllm.providers.base import Provider
from askllm.system.tasks import gather

_SECONDS = 120


async def run(request: DoctorRequest, steps: Steps[None]) -> tuple[Report, list[HostReport]]:
    """Probes afresh. Only `live` calls a model."""
    policy, of_project = _project_policy(steps)
    looks: list[Callable[[], Awaitable[Any]]]
    looks = [partial(_diagnose, steps, policy, of_project, live=request.live)]
    if request.hosts:
        looks.append(partial(Survey.take, steps.directory, policy))
    report, *surveys = await gather(looks)
    return report, surveys[0].reports(report.providers) if surveys else []


async def _diagnose(
    steps: Steps[None], policy: Policy, of_project: list[Check], *, live: bool
) -> Report:
    directory, settings = steps.directory, steps.settings
    runtime = directory.runtime()
    names = [*directory.names(), *(p.spec.name for p in directory.providers if p.spec.answers_for)]
    of_live: dict[str, Check] = {}
    place = next(iter(steps.caller.roots), steps.caller.folder)

    async def look_at(name: str) -> Examination:
        with tempfile.TemporaryDirectory(prefix="askllm-") as folder:
            examined = await _examine_named(directory, name, Path(folder), policy)
            examined = with_browsing(examined, place, policy)
            if not live:
                return examined
            check = of_live[name] = await _live_check(steps, examined, Path(folder))
            passed = check.status == "pass"
            states = evolve(examined.report.states, exercised="yes" if passed else "no")
            return evolve(examined, report=evolve(examined.report, states=states))

    looks: list[Callable[[], Awaitable[Any]]] = [partial(environment.node_version, runtime)]
    node, *found = await gather(looks + [partial(look_at, name) for name in names])
    path = await runtime.path.value()
    rows = tuple(examined.report for examined in found)
    of_node = environment.node_check(node, rows)
    checks = (
        of_node,
        environment.path_check(path),
        *(check for examined in found for check in examined.checks),
        *environment.settings_checks(settings),
        environment.broker_check(settings),
        *of_project,
        _anyone_ready(rows),
        *(of_live[name] for name in names if live),
    )
    return Report(
        status=status_of(check.status for check in checks),
        generated_at=datetime.now(UTC),
        environment=environment.describe(
            directory.providers, settings, path, node, of_node.status != "fail"
        ),
        providers=rows,
        checks=checks,
    )


def _project_policy(steps: Steps[None]) -> tuple[Policy, list[Check]]:
    try:
        return steps.directory.policy(steps.caller.place), []
    except AskError as error:
        nobody = Policy((Rules(Path(FILE_NAME), providers=(), exclude=None),))
        return nobody, [Check(FILE_NAME, "fail", error.cause, error.remedy or None)]


async def _examine_named(
    directory: Directory, name: str, folder: Path, policy: Policy
) -> Examination:
    """A provider with several routes is shown by the one that the user has set up."""
    routes = [provider for provider in directory.providers if provider.spec.name == name]
    choice = directory.harness_choice(name)
    if not choice:
        return await examine(routes[0], folder, policy)
    try:
        usual = await directory.serving(name)
    except AskError as error:
        examined = await examine(routes[0], folder, policy)
        harnesses = " or ".join(route.spec.harness_name for route in routes)
        fix = f"Unset {choice.name}, or set it to {harnesses}."
        report = evolve(examined.report, available=False, error=error.cause)
        return Examination(
            routes[0], report, (Check(examined.checks[0].name, "warn", error.cause, fix),)
        )
    if choice.default and not usual.settings.given(choice) and not await _is_set_up(usual):
        for route in routes:
            if await _is_set_up(route):
                examined, harness = await examine(route, folder, policy), route.spec.harness
                message = f"only {harness} is set up, but calls use {usual.spec.harness}"
                fix = f"Set {choice.name}={harness}."
                caution = Check(f"Route: {route.spec.title}", "warn", message, fix)
                return evolve(examined, checks=(*examined.checks, caution))
    return await examine(usual, folder, policy)


async def _is_set_up(provider: Provider) -> bool:
    with contextlib.suppress(AskError):
        await provider.probe()
        return True
    return False


def _anyone_ready(rows: tuple[ProviderReport, ...]) -> Check:
    if ready := [row.name for row in rows if row.ready]:
        return Check("Usable providers", "pass", ", ".join(ready))
    return Check("Usable providers", "fail", "none", f"{SET_A_KEY}, or set up a provider above.")


async def _live_check(steps: Steps[None], examined: Examination, folder: Path) -> Check:
    spec, name = examined.provider.spec, f"Live: {examined.report.name}"
    if not examined.report.ready:
        cause = next((one for one in examined.checks if one.status != "pass"), examined.checks[0])
        return Check(name, "skip", cause.message)
    chosen = examined.provider.settings.given(spec.models.default)
    # Cursor has no default model, and the embedded one would first download gigabytes.
    if not chosen and (spec.answers_for or spec.downloads_model):
        return Check(name, "skip", "no model is chosen", f"Set {spec.models.default.name}.")
    question = Question(
        provider=(provider_of(chosen) or spec.answers_for[0]) if spec.answers_for else spec.name,
        harness=spec.harness,
        prompt="This is a connection test. Answer with the single word: ready",
        workspace=steps.caller.place if spec.needs_trusted_folder else folder,
        effort=spec.ping_effort,
        no_fallback=True,
        ephemeral=True,
        timeout=_SECONDS,
        browse=None if examined.report.browse == "native" else "none",
    )
    outcome = await steps.ask(question)
    result = outcome.result
    if isinstance(result, AskError):
        return Check(name, "fail", shortened(result.cause, 300), result.remedy or None)
    if result.status != "complete":
        return Check(name, "fail", shortened(result.warnings[0], 300))
    return Check(name, "pass", f"{result.model} answered in {outcome.duration_ms / 1000:.1f} s")
