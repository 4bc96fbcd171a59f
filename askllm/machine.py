"""The machine protocol from Python: its schemas, the refinement checker, and `run`.

A consumer validates a document against the schema in `schema_bundle()`, and then passes it to
`check_refinements`.
"""

from collections.abc import Mapping
from typing import Any

from askllm.core.requests import MachineRequest
from askllm.features.machine.roles import Role, role_prompt
from askllm.features.machine.schema import (
    Assertion,
    Condition,
    FailureKind,
    Refinement,
    RefinementSet,
    Result,
    Target,
    Violation,
    check_refinements,
    schema_bundle,
)
from askllm.service.client import Client, submitted

__all__ = [
    "Assertion",
    "Condition",
    "FailureKind",
    "Refinement",
    "RefinementSet",
    "Result",
    "Role",
    "Target",
    "Violation",
    "check_refinements",
    "role_prompt",
    "run",
    "schema_bundle",
]


async def run(client: Client, request: Mapping[str, Any]) -> Result:
    """What `askllm machine` prints. An invalid request raises `askllm.InvalidInputError`."""
    result: Result = await submitted(client, MachineRequest(request))
    return result
