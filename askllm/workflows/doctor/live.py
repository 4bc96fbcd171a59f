"""Proving a provider by asking it for one word."""

from pathlib import Path

from attrs import evolve

from askllm.actors.router import Router
from askllm.core.errors import AskError
from askllm.core.question import Question
from askllm.core.text import shortened
from askllm.providers.cursor.families import family_of
from askllm.system.folders import working_folder
from askllm.workflows.doctor.examination import Examination
from askllm.workflows.doctor.report import Check

_SECONDS = 120


async def exercise(router: Router, examined: Examination, folder: Path) -> Examination:
    check = await _live_check(router, examined, folder)
    states = evolve(examined.report.states, exercised="yes" if check.status == "pass" else "no")
    report = evolve(examined.report, states=states)
    return evolve(examined, report=report, checks=(*examined.checks, check))


async def _live_check(router: Router, examined: Examination, folder: Path) -> Check:
    spec, name = examined.provider.spec, f"Live: {examined.report.name}"
    if not examined.report.ready:
        return Check(name, "skip", examined.checks[0].message)
    chosen = examined.provider.settings.given(spec.models.default)
    # Cursor has no default model, and the embedded one would first download gigabytes.
    if not chosen and (spec.answers_for or spec.name == "local"):
        return Check(name, "skip", "no model is chosen", f"Set {spec.models.default.name}.")
    question = Question(
        provider=(family_of(chosen) or spec.answers_for[0]) if spec.answers_for else spec.name,
        harness=spec.harness,
        prompt="This is a connection test. Answer with the single word: ready",
        workspace=working_folder() if spec.needs_trusted_folder else folder,
        effort="low" if spec.name == "codex" else None,
        no_fallback=True,
        ephemeral=True,
        timeout=_SECONDS,
    )
    outcome = await router.consult(question)
    result = outcome.result
    if isinstance(result, AskError):
        return Check(name, "fail", shortened(result.cause, 300), result.remedy or None)
    if result.status != "complete":
        return Check(name, "fail", shortened(result.warnings[0], 300))
    return Check(name, "pass", f"{result.model} answered in {outcome.duration_ms / 1000:.1f} s")
