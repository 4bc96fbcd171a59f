"""`askllm dismiss`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from askllm.core.errors import InvalidInputError
from askllm.core.text import inert
from askllm.frontends.cli import options, output

if TYPE_CHECKING:
    from askllm.features.dismiss.result import Dismissed


def dismiss(
    fingerprint: str = "",
    /,
    *reason: str,
    shared: bool = False,
    listing: Annotated[bool, Parameter(name="--list")] = False,
    undo: bool = False,
    workspace: options.Workspace = None,
    json: options.Json = False,
) -> int:
    """Accept a finding, so that reviews and pairing no longer count it.

    Parameters
    ----------
    fingerprint
        As a review shows it.
    reason
        Why it stays. Reviewers are told.
    shared
        For the team and CI: write it to .askllm-dismissed.toml.
    listing
        List the dismissals of this repository.
    undo
        Take the dismissal back, yours and the shared one.
    """
    from attrs import evolve

    from askllm.core.requests import DismissRequest
    from askllm.frontends.cli.running import Connection, named_folder, with_service

    if (listing and (undo or fingerprint)) or not (listing or fingerprint) or (undo and reason):
        raise InvalidInputError(
            "Give a fingerprint and a reason, or --undo and a fingerprint, or --list.",
            "See `askllm dismiss --help`.",
        )
    action: Literal["list", "undo", "add"] = "list" if listing else "undo" if undo else "add"
    request = DismissRequest(
        action=action, fingerprint=fingerprint, reason=" ".join(reason), shared=shared
    )

    async def work(connection: Connection) -> int:
        if folder := named_folder(workspace):
            connection.caller = evolve(connection.caller, roots=(folder,))
        rows = list(_rows(await connection.run(request)))
        if listing and shared:
            rows = [row for row in rows if row["scope"] == "shared"]
        if json:
            output.print_json({"dismissals": rows})
            return 0
        for row in rows:
            cells = {name: " ".join(inert(text).split()) for name, text in row.items()}
            line = "\t".join(cells.values()) if listing else _SAID[action, row["scope"]]
            output.print_text(line if listing else line.format(**cells))
        if not rows:
            output.print_aside("No finding is dismissed in this repository.")
        return 0

    return with_service(work)


_SAID = {
    ("add", "own"): "Dismissed {fingerprint} in {file}: {title}",
    ("add", "shared"): "Dismissed {fingerprint} in {file}: {title}\n"
    "Commit .askllm-dismissed.toml. A change cannot dismiss its own findings, so this holds for "
    "a diff once its base has it.",
    ("undo", "own"): "Took back your dismissal of {fingerprint}: {title}",
    ("undo", "shared"): "Removed {fingerprint} from .askllm-dismissed.toml: {title}",
}


def _rows(done: "Dismissed") -> Iterator[dict[str, str]]:
    for scope, some in (("own", done.own), ("shared", done.shared)):
        for one in some:
            yield {
                "fingerprint": one.fingerprint,
                "scope": scope,
                "severity": one.severity,
                "file": one.file,
                "title": one.title,
                "reason": one.reason,
            }
