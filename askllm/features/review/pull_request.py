"""From `pr` to a change that can be reviewed like any other, and what is remembered of it."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from askllm.actors.browsing import BROWSE
from askllm.code_hosts.base import CodeHost, Pull
from askllm.code_hosts.registry import host_of
from askllm.code_hosts.remotes import remotes_in
from askllm.context.fetching import fetch_change, has_change, remote_urls
from askllm.context.git import GitError, Repository
from askllm.core.errors import InvalidInputError, RefusedError, UnavailableError
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.attaching import selection_of, workspace_of
from askllm.features.review.markers import Posted, Recalled, recalled
from askllm.features.review.result import PullRequest
from askllm.features.review.subject import Subject, collect_subject
from askllm.features.steps import Steps

_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)  # which the people who review do not see


@frozen
class Opened:
    host: CodeHost
    pull: Pull
    posted: Posted  # before the review
    recalled: Recalled

    @property
    def branch(self) -> str:
        """The name under which its reviews are remembered."""
        return f"pull/{self.pull.number}"

    @property
    def described(self) -> PullRequest:
        return PullRequest(number=self.pull.number, url=self.pull.url)


async def collect_pull_request(
    request: ReviewRequest, steps: Steps[Any]
) -> tuple[Subject, Opened | None]:
    """Without `pr`, the subject alone."""
    _check(request, steps)
    if not request.pr:
        return await collect_subject(request, steps), None
    settings, workspace = steps.settings, await workspace_of(request, steps)
    repository = await _repository(workspace, settings)
    host = await host_of(request.pr, remotes_in(await remote_urls(repository)), settings)
    async with contextlib.aclosing(host):  # its connections; posting makes new ones
        pull = await host.pull()
        await _fetch(repository, settings, host, pull)
        posted = await Posted.read(host, pull.key)
        opened = Opened(host, pull, posted, await recalled(posted, host))
    below = os.path.relpath(workspace, repository.top)
    request = evolve(
        request,
        diff=f"{pull.base}...{pull.head}",
        workspace=repository.top,
        paths=[Path(os.path.normpath(Path(below, path))).as_posix() for path in request.paths],
        intent=request.intent or host.scrubbed(f"{pull.title}\n\n{_HIDDEN.sub('', pull.text)}"),
        # A CLI's own tools would read the files on disk, and run the hooks that they name.
        browse=request.browse or ("none" if _wants_no_reader(settings) else "filtered"),
    )
    subject = await collect_subject(request, steps)
    code, compared = subject.code, subject.code.compared
    code = evolve(
        code,
        compared=compared and evolve(compared, base_name=pull.base_name, head_name=pull.head_name),
        warnings=(*code.warnings, *opened.recalled.warnings),
    )
    return evolve(subject, code=code, pull_request=opened.described), opened


def _check(request: ReviewRequest, steps: Steps[Any]) -> None:
    if request.post and (steps.caller.host or steps.settings.is_nested):
        raise RefusedError("A model cannot post a review.", "Run `askllm review --pr N --post`.")
    if request.post and not request.pr:
        raise InvalidInputError("`post` needs a pull request.", "Add `pr`.")
    if request.pr and selection_of(request):
        raise InvalidInputError(
            "`pr` names the change, so it takes no diff, patch or files.", "Narrow it with `paths`."
        )


def _wants_no_reader(settings: Settings) -> bool:
    return settings.text(BROWSE).lower() not in ("", "filtered", "native") or (
        settings.is_in_doubt(BROWSE)
    )


async def _repository(workspace: Path, settings: Settings) -> Repository:
    try:
        return await Repository.around(workspace, settings)
    except GitError as error:
        if not error.__cause__:  # git has its own words for it
            raise
        raise InvalidInputError(
            f"{workspace} is not in a git repository.", "Run it in a clone of the project."
        ) from error


async def _fetch(repository: Repository, settings: Settings, host: CodeHost, pull: Pull) -> None:
    ends = pull.base, pull.head
    if await has_change(repository, *ends):
        return
    if not pull.sources:
        raise InvalidInputError(
            f"No remote of {repository.top} is the repository of {pull.url}.",
            "Run it in a clone of that, or add it with `git remote add`.",
        )
    words = "the remote lacks its commits"
    for source in pull.sources:
        try:
            if await fetch_change(
                repository, settings, ends, source.remote, source.refs, source.settings
            ):
                return
        except GitError as error:
            words = host.scrubbed(error.cause)
    raise UnavailableError(
        f"Pull request {pull.number} cannot be fetched: {words}",
        "Check that `git fetch` works here. A token needs the permission `contents: read`.",
    )
