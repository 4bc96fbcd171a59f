"""The error tree, sorted by what the caller does next.

AskError
├── NotInstalledError    not-installed   install or start the provider
├── AuthError            auth            sign in, or fix the key
├── QuotaError           quota           wait, or pay
├── ModelError           model           name another model
├── SessionError         session         start a new session
├── TimedOutError        timeout         ask for less, or allow more time
├── RefusedError         refused         a guard or the provider said no
├── InvalidInputError    invalid-input   fix the call
├── BadOutputError       bad-output      the reply was empty or unreadable
└── UnavailableError     unavailable     try again
    └── OverloadedError                  another model may have room
"""

from typing import ClassVar


class AskError(Exception):
    """A failure with its cause, in the provider's own words where it gave any, and a remedy."""

    kind: ClassVar[str]
    fell_back = False  # it is the fallback model's, after the first choice had failed

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        cause = self.cause.rstrip()
        if not self.remedy:
            return cause
        return f"{cause}{'' if cause.endswith(('.', '!', '?')) else '.'} {self.remedy}"


class NotInstalledError(AskError):
    kind = "not-installed"


class AuthError(AskError):
    kind = "auth"


class QuotaError(AskError):
    kind = "quota"


class ModelError(AskError):
    kind = "model"


class SessionError(AskError):
    kind = "session"


class TimedOutError(AskError):
    kind = "timeout"


class RefusedError(AskError):
    kind = "refused"


class InvalidInputError(AskError):
    kind = "invalid-input"


class BadOutputError(AskError):
    kind = "bad-output"


class UnavailableError(AskError):
    kind = "unavailable"


class OverloadedError(UnavailableError):
    pass
