"""Progress on standard error: live bars in a terminal, and a plain line now and then in a log."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from tile_segment.pipeline.execution.progress import Reporter, StageProgress

LOG_SECONDS = 10


class Display(Reporter):
    def __init__(self) -> None:
        columns = TextColumn("{task.description:7}"), BarColumn(24), TextColumn("{task.fields[text]}")
        self.bars = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
        self.live = sys.stderr.isatty()
        self._rows: dict[str, TaskID] = {}
        self._logged: dict[str, float] = {}

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def update(self, stage: StageProgress) -> None:
        self.show(stage.name, stage.fraction, _describe(stage), stage.finished)

    def show(self, name: str, fraction: float, text: str, finished: bool) -> None:
        text = f"{1.0 if finished else fraction:4.0%}  {text}"
        if self.live:
            if name not in self._rows:
                self._rows[name] = self.bars.add_task(name, total=1, text=text)
            self.bars.update(self._rows[name], completed=1 if finished else fraction, text=text)
        elif finished or time.monotonic() > self._logged.setdefault(name, time.monotonic()) + LOG_SECONDS:
            self._logged[name] = time.monotonic()
            self.note(f"{name:7} {text}")


class _CompileNotice(event.Listener):
    """Numba sends this event only when its cache has nothing for a kernel."""

    def __init__(self, display: Display) -> None:
        self.display, self.said = display, False

    def on_start(self, event: event.Event) -> None:
        if not self.said:
            self.said = True
            self.display.note("Compiling kernels for this machine. That slows the first run only.")

    def on_end(self, event: event.Event) -> None:
        pass


@contextmanager
def showing_progress() -> Iterator[Display]:
    display = Display()
    with (
        display.bars if display.live else nullcontext(),
        event.install_listener("numba:compile", _CompileNotice(display)),
    ):
        yield display


def _describe(stage: StageProgress) -> str:
    parts = []
    if stage.kept:
        parts.append(f"kept {stage.kept / stage.total:.0%} from an earlier run")
    if stage.done > stage.kept:
        parts.append(f"{count(stage.rate)} points/s")
    if not stage.finished and stage.seconds_left:
        parts.append(f"{duration(stage.seconds_left)} left")
    return ", ".join(parts)


def count(number: float) -> str:
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number / 1e3:.0f}k" if number >= 1e3 else f"{number:.0f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def short_path(url: str) -> str:
    """From the current folder, if it lies within."""
    return url.removeprefix(os.path.join(os.getcwd(), ""))
