"""The dismissals that were made, taken back or listed."""

from attrs import frozen

from askllm.features.review.memory import Dismissal


@frozen
class Dismissed:
    own: tuple[Dismissal, ...] = ()
    shared: tuple[Dismissal, ...] = ()
