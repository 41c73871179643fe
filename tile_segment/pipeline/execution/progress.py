"""How far each stage is. The library only counts; a Reporter shows."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

OBJECT_STAGES = ("patch", "group", "objects")
STAGES = (
    *("convert", "tile", "sort", "survey", "plan", "infer", "merge", "join", "stitch"),
    *(*OBJECT_STAGES, "collect", "write", "report"),
)
OCCASIONAL_STAGES = ("convert", "sort", "collect")  # only some inputs need them


@dataclass
class StageProgress:
    """Counts are in points."""

    name: str
    total: int
    kept: int  # done by an earlier run
    done: int
    finished: bool = False
    started: float = field(default_factory=time.monotonic)

    @property
    def fraction(self) -> float:
        return min(self.done / self.total, 1.0) if self.total else float(self.finished)

    @property
    def rate(self) -> float:
        """Points a second."""
        return (self.done - self.kept) / max(time.monotonic() - self.started, 1e-3)

    @property
    def seconds_left(self) -> float | None:
        return max(self.total - self.done, 0) / self.rate if self.done > self.kept else None


class Reporter:
    """Subclass this to follow a run. Calls come from any thread, one at a time."""

    def note(self, text: str) -> None:
        """A sentence for the user."""

    def update(self, stage: StageProgress) -> None:
        """A stage began, advanced or finished."""


class Tracker:
    """Passes progress on to the reporter, and keeps what `status` and the summary need."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.stages: dict[str, StageProgress] = {}
        self.seconds: dict[str, float] = {}
        self.stopped = False
        self._lock = threading.Lock()
        self._reached: dict[tuple[str, int], int] = {}

    def begin(self, name: str, total: int, kept: Sequence[int]) -> None:
        """`kept` has the points of each task that an earlier run did."""
        self._reached |= {(name, task): points for task, points in enumerate(kept)}
        self.stages[name] = StageProgress(name, total, sum(kept), sum(kept))
        self.reporter.update(self.stages[name])

    def reach(self, name: str, task: int, points: int) -> None:
        """A task has now done this many of its points. It learns here that the run has stopped."""
        if self.stopped:
            raise CancelledError
        with self._lock:
            self.stages[name].done += points - self._reached[name, task]
            self._reached[name, task] = points
            self.reporter.update(self.stages[name])

    def finish(self, name: str, seconds: float) -> None:
        self.seconds[name] = self.seconds.get(name, 0.0) + seconds
        self.stages[name].finished = True
        self.reporter.update(self.stages[name])

    def as_json(self) -> dict[str, dict]:
        return {
            name: {"points": stage.total, "fraction": stage.fraction, "seconds_left": stage.seconds_left}
            for name, stage in self.stages.items()
        }
