"""What a diagnosis is made of."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from attrs import frozen

from askllm.core.receipt import Browse

Verdict = Literal["pass", "warn", "fail", "skip"]
Status = Literal["ok", "warning", "error"]
State = Literal["yes", "no", "unknown", "not-required"]


@frozen
class Check:
    name: str
    status: Verdict
    message: str
    fix: str | None = None


@frozen
class OwnCheck:
    """One line of a CLI's diagnosis of itself."""

    name: str
    status: Verdict
    summary: str
    remediation: str | None = None


@frozen
class Enrichment:
    heading: str
    overall: Status
    checks: tuple[OwnCheck, ...]


@frozen
class States:
    installed: State
    authenticated: State
    permitted: State
    exercised: Literal["yes", "no", "not-run"] = "not-run"


@frozen(kw_only=True)
class ProviderReport:
    name: str
    command: str
    available: bool
    cli_path: str | None = None
    cli_version: str | None = None
    error: str | None = None
    enrichment: Enrichment | None = None
    states: States
    browse: Browse | None = None  # in this project, when a call does not say
    review_browse: Browse | None = None  # in a review, where that differs

    @property
    def ready(self) -> bool:
        return self.available and "no" not in (self.states.authenticated, self.states.permitted)


@frozen(kw_only=True)
class Environment:
    node_version: str
    node_ok: bool
    python_version: str
    platform: str
    arch: str
    resolved_path: str
    ask_llm_path: str | None
    timeout_ms: int
    codex_timeout_ms: int
    claude_timeout_ms: int
    gemini_timeout_ms: int
    grok_timeout_ms: int
    cursor_harness_timeout_ms: int
    ollama_timeout_ms: int
    antigravity_timeout_ms: int


@frozen(kw_only=True)
class Report:
    status: Status
    generated_at: datetime
    environment: Environment
    providers: tuple[ProviderReport, ...]
    checks: tuple[Check, ...]


def status_of(verdicts: Iterable[Verdict]) -> Status:
    seen = set(verdicts)
    return "error" if "fail" in seen else "warning" if "warn" in seen else "ok"
