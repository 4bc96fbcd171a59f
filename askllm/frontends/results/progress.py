"""How far a seat has come, when it works on several parts at once."""

from attrs import Factory, define

from askllm.core.panel import Outcome, Progress, Stage

_Step = tuple[Stage, int]


@define
class SeatProgress:
    kept_chars: int  # of the end of each part's text
    stage: Stage = "ask"
    activity: str = ""  # stands until the seat writes again
    _parts: int = 1
    _texts: dict[_Step, str] = Factory(dict)  # of the parts at work, the last to write last
    _outcomes: dict[_Step, Outcome | None] = Factory(dict)

    def hear(self, progress: Progress) -> None:
        step = progress.stage, progress.part
        self.stage, self._parts, self.activity = progress.stage, progress.parts, progress.activity
        earlier = self._texts.pop(step, "")
        if progress.kind == "finished":
            self._outcomes[step] = progress.outcome
            return
        self._outcomes.pop(step, None)  # it may be asked again
        text = "" if progress.kind == "reset" else earlier + progress.text[-self.kept_chars :]
        self._texts[step] = text[-self.kept_chars :]

    @property
    def text(self) -> str:
        """Of one part, since several would run into each other."""
        return next(filter(None, reversed(self._texts.values())), "")

    @property
    def is_busy(self) -> bool:
        return bool(self._texts) or self._done < self._parts

    @property
    def position(self) -> str:
        """Nothing for a seat that is asked one question."""
        count = f"{self._done}/{self._parts} parts" if self._parts > 1 else ""
        return f"cross-checking {count}".strip() if self.stage == "check" else count

    def outcomes(self, stage: Stage) -> list[Outcome]:
        return [one for (of, _), one in self._outcomes.items() if of == stage and one]

    @property
    def _done(self) -> int:
        return sum(stage == self.stage for stage, _ in self._outcomes)
