"""Examining one provider."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from askllm.actors.admission import admit
from askllm.actors.browsing import browse_for
from askllm.context.policy import Policy
from askllm.core.errors import AskError, AuthError, NotInstalledError, RefusedError, TimedOutError
from askllm.core.question import Question
from askllm.core.text import shortened
from askllm.features.doctor import probe as probing
from askllm.features.doctor.result import (
    Check,
    Enrichment,
    OwnCheck,
    ProviderReport,
    State,
    States,
    Verdict,
    status_of,
)
from askllm.features.seating import require_access
from askllm.providers.base import Provider
from askllm.providers.probe import Login, Probe
from askllm.system.tasks import gather

_VERDICTS: dict[str, Verdict] = {
    "ok": "pass",
    "pass": "pass",
    "error": "fail",
    "fail": "fail",
    "failed": "fail",
    "skip": "skip",
    "skipped": "skip",
}


@frozen
class Examination:
    provider: Provider
    report: ProviderReport
    checks: tuple[Check, ...]  # the first is the provider's own line


async def examine(provider: Provider, folder: Path, policy: Policy) -> Examination:
    spec, probe = provider.spec, Probe(provider, folder, probing.SECONDS)
    command = spec.program or spec.harness or spec.name
    try:
        require_access(policy, spec)
    except RefusedError as barred:  # so nothing of it is started
        states = States("unknown", "unknown", "no")
        report = ProviderReport(
            name=spec.title, command=command, available=False, error=barred.cause, states=states
        )
        return Examination(
            provider, report, (Check(f"Provider: {spec.title}", "skip", barred.cause),)
        )
    jobs: list[Callable[[Probe], Awaitable[Any]]]
    jobs = [_obstacle, _version, _login, probing.missing_flags, _enrichment]
    obstacle, version, login, missing, enriched = await gather(partial(job, probe) for job in jobs)
    # A call gives a program far longer to start than a probe does.
    is_slow = isinstance(version, TimedOutError)
    if spec.program and isinstance(obstacle, TimedOutError):
        obstacle, is_slow = None, True
    if isinstance(version, AskError):
        obstacle, version = obstacle or (None if is_slow else version), None
    path, refusal = await _path(provider), _refusal(provider)
    is_keyless = isinstance(obstacle, AuthError) and spec.probe_sends_nothing
    report = ProviderReport(
        name=spec.title,
        command=command,
        available=not obstacle,
        cli_path=path,
        cli_version=version,
        error=probe.quote(obstacle.cause) if obstacle else None,
        enrichment=None if obstacle else enriched,
        states=States(
            await _installed(provider, path, obstacle),
            "no" if is_keyless else login.state,
            "no" if refusal else "yes",
        ),
    )
    checks = [_own_line(probe, report, obstacle, refusal, login, is_slow)]
    if report.available:
        checks += _cautions(probe, login, missing)
    return Examination(provider, report, tuple(checks))


def with_browsing(examined: Examination, place: Path | None, policy: Policy) -> Examination:
    """How the seat would look at the project in `place`, or why it would be refused there."""
    provider, report = examined.provider, examined.report
    if not place or report.states.permitted == "no":
        return examined
    question = Question(provider=provider.spec.name, prompt="x", workspace=place)
    try:
        usual, in_review = (
            browse_for(one, provider.spec, provider.settings, policy)
            for one in (question, evolve(question, is_review=True))
        )
    except AskError as error:
        check = Check(f"Browse: {report.name}", "warn", error.cause, error.remedy or None)
        report = evolve(report, states=evolve(report.states, permitted="no"))
        return Examination(provider, report, (*examined.checks, *[check] * report.available))
    report = evolve(report, browse=usual, review_browse=in_review if in_review != usual else None)
    return evolve(examined, report=report)


def _own_line(
    probe: Probe,
    report: ProviderReport,
    obstacle: AskError | None,
    refusal: AskError | None,
    login: Login,
    is_slow: bool,
) -> Check:
    """Nobody has every provider, so one that was never set up is no cause for a warning."""
    name, provider, spec = f"Provider: {report.name}", probe.provider, probe.provider.spec
    if problem := obstacle or refusal:
        # A server that needs no login is set up by naming its address.
        was_pointed_at = (
            spec.address and not spec.needs_login and provider.settings.given(spec.address)
        )
        is_absent = report.states.installed == "no" and not was_pointed_at
        verdict: Verdict = "skip" if refusal or is_absent else "warn"
        fix = problem.remedy or provider.explain(problem, None)
        return Check(name, verdict, probe.quote(problem.cause), probe.quote(fix) or None)
    if login.state == "no":
        return Check(name, "warn", "not signed in", login.fix or spec.remedies.get("auth"))
    if is_slow:
        message = f"slow to start: {report.cli_path} gave no version in time"
        return Check(name, "warn", message, "Calls wait longer. `askllm doctor --live` tries one.")
    found = f"{report.cli_version} at {report.cli_path}" if report.cli_path else "ready"
    if spec.stands_for_cli:
        found = f"ready on {spec.harness}, which is metered"
    return Check(name, "pass", found)


def _cautions(probe: Probe, login: Login, missing: list[str]) -> Iterator[Check]:
    spec = probe.provider.spec
    if missing:
        message = f"this {spec.program} lacks {', '.join(missing)}, which askllm passes to it"
        yield Check(f"Flags: {spec.title}", "warn", message, f"Update it. {spec.install_hint}")
    if key := login.billed_key:
        message = f"{key} is set, so calls are billed to that key instead of your subscription"
        yield Check(f"Billing: {spec.title}", "warn", message, f"Unset {key} to use the plan.")


async def _obstacle(probe: Probe) -> AskError | None:
    try:
        await probe.provider.probe()
        if probe.provider.spec.probe_sends_nothing:
            await probe.provider.list_models()
    except AskError as error:
        return error
    return None


async def _login(probe: Probe) -> Login:
    try:
        return await probe.provider.login(probe)
    except AskError:  # a config that cannot be read, which the provider's own probe reports
        return Login("unknown")


async def _version(probe: Probe) -> str | AskError | None:
    spec = probe.provider.spec
    if not spec.program:
        return None
    try:
        output = await probe.run("--version")
    except AskError as error:
        return type(error)(error.cause, error.remedy or spec.install_hint)
    if output.status:
        words = shortened(probe.quote(output.stderr or output.stdout), 300)
        cause = f"`{spec.program} --version` exited with status {output.status}"
        return NotInstalledError(f"{cause}: {words}" if words else cause, spec.install_hint)
    return probe.quote(output.stdout.strip() or output.stderr).partition("\n")[0].strip()[:200]


async def _path(provider: Provider) -> str | None:
    with contextlib.suppress(AskError):
        return await provider.locate() if provider.spec.program else None
    return None


def _refusal(provider: Provider) -> RefusedError | None:
    try:
        admit(
            Question(provider=provider.spec.name, prompt="x", workspace=Path(os.devnull)),
            provider,
            Policy(),
        )
    except RefusedError as refusal:
        return refusal
    except AskError:  # the probe reports these
        pass
    return None


async def _installed(provider: Provider, path: str | None, obstacle: AskError | None) -> State:
    spec = provider.spec
    if spec.program:
        return "yes" if path else "no"
    if not spec.companion:
        return "not-required"
    if await provider.runtime.path.find(spec.companion):
        return "yes"
    return "no" if isinstance(obstacle, NotInstalledError | AuthError) else "not-required"


async def _enrichment(probe: Probe) -> Enrichment | None:
    if not (report := await probe.provider.own_diagnosis(probe)):
        return None
    checks = tuple(
        OwnCheck(
            probe.quote(check.id or key),
            _verdict(check.status),
            probe.quote(check.summary),
            probe.quote(check.remediation or "") or None,
        )
        for key, check in report.findings.items()
    )
    return Enrichment(report.command, status_of([_verdict(report.status)]), checks)


def _verdict(word: str) -> Verdict:
    return _VERDICTS.get(word.lower(), "warn")
