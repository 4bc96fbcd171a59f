"""`get-result`: a job's result, its further pages, its end, or the list of jobs."""

from typing import Annotated

from askllm.core.errors import AskError, InvalidInputError
from askllm.features.ask.wording import error_fields
from askllm.frontends.mcp.arguments import Arguments, about
from askllm.frontends.mcp.job_results import fetch, follow, reply_with
from askllm.frontends.mcp.tool import Hints, Reply, Tool, ToolCall
from askllm.frontends.results.jobs import listing_fields, listing_text

_LISTED = 10
_CANCEL_SECONDS = 10  # its server looks once a second, unless it is suspended


class GetResultArguments(Arguments):
    job_id: Annotated[str, about("Leave out to list recent jobs.")] | None = None
    page: int | None = None
    cancel: Annotated[bool, about("End the job.")] | None = None


async def _get_result(call: ToolCall, arguments: GetResultArguments) -> Reply:
    job_id = (arguments.job_id or "").strip()
    page = 1 if arguments.page is None else arguments.page
    if not job_id:
        if arguments.cancel or page != 1:
            raise InvalidInputError(f"`{'cancel' if arguments.cancel else 'page'}` needs `jobId`.")
        return await _list(call)
    if not arguments.cancel:
        return await fetch(call, job_id, page)
    await call.service.cancel(job_id)
    job = await follow(call, job_id, _CANCEL_SECONDS)
    if job.status == "failed" and isinstance(job.result, AskError):  # this call did not fail
        fields = {"jobId": job.id, "status": job.status} | error_fields(job.result)
        return Reply(f"Job {job.id} has ended. {job.result}", fields)
    return reply_with(call, job, page)


async def _list(call: ToolCall) -> Reply:
    jobs = await call.service.history.recent((await call.caller()).place, _LISTED)
    return Reply(listing_text(jobs), listing_fields(jobs))


GET_RESULT = Tool(
    name="get-result",
    title="Get Result",
    description="Wait for a job's result, or fetch a further page of it.",
    hints=Hints(read_only=True, destructive=False, idempotent=True, open_world=False),
    arguments=GetResultArguments,
    run=_get_result,
)
