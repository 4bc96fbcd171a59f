"""Which code a caller named."""

from attrs import frozen

from askllm.core.receipt import Pin


@frozen
class Selection:
    files: tuple[str, ...] = ()  # paths, folders, globs and `path:10-40`
    diff: str | None = None  # working, staged, a revision or A..B
    patch: str | None = None  # the text of a diff that the caller made
    pin: Pin | None = None  # an earlier diff, in place of those two

    def __bool__(self) -> bool:
        return bool(self.files or self.pin) or self.diff is not None or self.patch is not None
