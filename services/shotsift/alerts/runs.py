"""Joins a query's matching shots into runs, for its least duration."""

from collections import OrderedDict

from shotsift.alerts.matches import Span

# A flash or a dissolve does not end a run, and nor does the join between two recordings.
_BRIDGED_SECONDS = 0.5
# Shots come a little out of order, so a track's latest runs all stay open.
_RUNS_A_TRACK = 32
_MOST_TRACKS = 100_000


class Runs:
    def __init__(self) -> None:
        self._open: OrderedDict[tuple[str, str], list[Span]] = OrderedDict()

    def add(self, query_id: str, span: Span) -> float:
        """Adds a matching shot, and gives the seconds that its run now lasts. Twice is as once."""
        key, others = (query_id, span.track), []
        start, end = span.start, span.end
        earliest, latest = start - _BRIDGED_SECONDS, end + _BRIDGED_SECONDS
        for run in self._open.pop(key, ()):
            if run.end >= earliest and run.start <= latest:
                start, end = min(start, run.start), max(end, run.end)
            else:
                others.append(run)
        if len(others) >= _RUNS_A_TRACK:
            # A backlog of older shots must not push out the run that is on air.
            on_air = max(others, key=lambda run: run.end)
            others.remove(next(run for run in others if run is not on_air))
        self._open[key] = [*others, Span(span.clock, span.track, start, end)]
        if len(self._open) > _MOST_TRACKS:
            self._open.popitem(last=False)
        return round(end - start, 3)
