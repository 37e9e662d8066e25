"""Shows the progress of indexing, or of another long job, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rich import progress
from rich.console import Console

from shotsift.cli.text import clock, printable, say

_LOG_EVERY_SECONDS = 30
_TEXT = "speech and text"


class Reporter:
    """Shows a bar on a terminal, and otherwise prints a line now and then."""

    def __init__(self) -> None:
        self.failures = 0
        console = Console(stderr=True, soft_wrap=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=300,
            disable=not console.is_interactive,
        )
        self._task = self._bar.add_task("", total=None)
        self._logged_at = time.monotonic()

    def progress(self, done_seconds: float, total_seconds: float, path: Path) -> None:
        of = f"{clock(total_seconds)[:-3]} of video"
        self._show(printable(path.name)[:40], done_seconds, total_seconds, of)

    def text_progress(self, done_seconds: float, total_seconds: float) -> None:
        if self._bar.tasks[0].description != _TEXT:
            self._bar.reset(self._task)  # The pictures' pace says nothing of this one.
        self._show(_TEXT, done_seconds, total_seconds, f"the {_TEXT}")

    def _show(self, name: str, done: float, total: float, of: str) -> None:
        self._bar.update(self._task, completed=done, total=total, description=name)
        # Not before now, so that the model's download can show its own bar.
        self._bar.start()
        if self._bar.disable and time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            task = self._bar.tasks[0]
            left = f", {clock(task.time_remaining)[:-3]} left" if task.time_remaining else ""
            say(f"{task.percentage:.0f}% of {of}{left}")

    def finished(self, path: Path, outcome: str) -> None:
        say(f"{path}: {outcome}")

    def note(self, message: str) -> None:
        say(f"note: {message}")

    def warn(self, message: str) -> None:
        say(f"warning: {message}")

    def fail(self, message: str) -> None:
        self.failures += 1
        say(f"error: {message}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `show(done, total)`. Without a terminal, it prints a line now and then."""
    console = Console(stderr=True, soft_wrap=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    quiet = not console.is_interactive
    bar = progress.Progress(*columns, console=console, transient=True, disable=quiet)
    task, logged_at = bar.add_task(what, total=None), time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total)
        bar.start()
        if bar.disable and time.monotonic() - logged_at > _LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            say(f"{what}: {done:,} of {total:,}")

    try:
        yield show
    finally:
        if not bar.disable:
            bar.stop()
