"""Shows how far a long job has got, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from shotsift.cli.text import say

_LOG_EVERY_SECONDS = 30


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `show(done, total)`. Without a terminal, it prints a line now and then."""
    console = Console(stderr=True, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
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
