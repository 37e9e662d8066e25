"""Shows requests to add sources, for `add` and `remove`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from shotsift.cli.fitting import print_fitted
from shotsift.cli.text import say
from shotsift.config.settings import Settings

if TYPE_CHECKING:
    from shotsift.client.calls.intake import Intake, IntakeCalls

ALLOWANCE = ("allow_folders", "allow_hosts", "allow_removal")


@contextmanager
def open_intake(settings: Settings) -> Iterator["IntakeCalls"]:
    from shotsift.cli.connection import open_api
    from shotsift.client.calls.intake import IntakeCalls

    with open_api(settings) as api:
        yield IntakeCalls(api)


def print_intakes(intakes: Sequence["Intake"]) -> None:
    rows = [
        [
            intake.id or "(operator)",
            _state(intake),
            f"{intake.shots:,}",
            intake.channel,
            intake.source,
        ]
        for intake in intakes
    ]
    print_fitted(["id", "state", "shots", "channel", "source"], rows)
    for intake in intakes:
        about = f"{intake.channel}: " if intake.kind == "feed" else ""
        for note in intake.notes:
            say(f"note: {note}")
        for problem in intake.problems:
            say(f"error: {about}{problem}")
        if (more := intake.failures - len(intake.problems)) > 0:
            say(f"error: {intake.source}: {more:,} more failures are in the segmenter's log")


def _state(intake: "Intake") -> str:
    if intake.state != "running":
        return intake.state
    share = f"{int(100 * intake.progress)}%, " if intake.kind == "files" else ""
    return share + (intake.activity or "starting")
