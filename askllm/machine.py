"""The machine protocol from Python: its schemas, the refinement checker, and `run`.

A consumer validates a document against the schema in `schema_bundle()`, and then passes it to
`check_refinements`.
"""

from collections.abc import Mapping
from typing import Any

from askllm.features.machine.request import parse_request
from askllm.features.machine.roles import Role, role_prompt
from askllm.features.machine.run import FailureKind, Result, dispatch
from askllm.features.machine.schema import (
    Assertion,
    Condition,
    Refinement,
    RefinementSet,
    Target,
    Violation,
    check_refinements,
    schema_bundle,
)
from askllm.service.client import Client
from askllm.system.folders import working_folder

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
    return await dispatch(client.router, parse_request(request), working_folder())
