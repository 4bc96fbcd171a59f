"""The public Python API, which `askllm` exports lazily."""

from askllm.actors.directory import Readiness
from askllm.core.answer import Answer, Usage
from askllm.core.errors import (
    AskError,
    AuthError,
    BadOutputError,
    InvalidInputError,
    ModelError,
    NotInstalledError,
    QuotaError,
    RefusedError,
    SessionError,
    TimedOutError,
    UnavailableError,
)
from askllm.core.gate import Gate
from askllm.core.money import Cost
from askllm.core.panel import Outcome, Panel, Progress, Seat, Skipped
from askllm.core.receipt import Browse, Omitted, Receipt, Redaction, Sent
from askllm.core.totals import Tally, Totals
from askllm.features.review.result import (
    Check,
    Estimate,
    Place,
    PullRequest,
    Review,
    ReviewFinding,
    SeatReport,
    Trivial,
    Wording,
)
from askllm.service.client import Client, connect

__all__ = [
    "Answer",
    "AskError",
    "AuthError",
    "BadOutputError",
    "Browse",
    "Check",
    "Client",
    "Cost",
    "Estimate",
    "Gate",
    "InvalidInputError",
    "ModelError",
    "NotInstalledError",
    "Omitted",
    "Outcome",
    "Panel",
    "Place",
    "Progress",
    "PullRequest",
    "QuotaError",
    "Readiness",
    "Receipt",
    "Redaction",
    "RefusedError",
    "Review",
    "ReviewFinding",
    "Seat",
    "SeatReport",
    "Sent",
    "SessionError",
    "Skipped",
    "Tally",
    "TimedOutError",
    "Totals",
    "Trivial",
    "UnavailableError",
    "Usage",
    "Wording",
    "connect",
]
