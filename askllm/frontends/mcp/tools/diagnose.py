"""`diagnose`: the doctor's report, without hosts."""

from askllm.features.doctor import wording as results
from askllm.features.doctor.run import diagnose
from askllm.frontends.mcp.arguments import Arguments
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool


async def _diagnose(request: Request, arguments: Arguments) -> Reply:
    report = await diagnose(request.client.router, request.client.settings)
    return Reply(results.report_text(report), results.report_fields(report))


DIAGNOSE = Tool(
    name="diagnose",
    title="Diagnose Environment",
    description="Check each provider's install, version and login, with fixes. Calls no model.",
    hints=Hints(read_only=True, destructive=False, idempotent=True, open_world=False),
    arguments=Arguments,
    output_schema=results.SCHEMA,
    run=_diagnose,
)
