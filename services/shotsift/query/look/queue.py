"""Takes the looks for standing queries in a thread, so that no alert waits longer than it may."""

import logging
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from shotsift.core.deadline import cancellable
from shotsift.core.errors import DeadlineError, ShotsiftError
from shotsift.query.look.model import NoLookError
from shotsift.query.look.questions import Answers, Case, View
from shotsift.query.look.shots import ShotLooks, outcome_of
from shotsift.v1.query_pb2 import SecondLook

# Past this many, a new one is late at once.
_MOST_OPEN = 10_000
# A shot that waits for one query is checked again on all, and must get the same verdicts.
_REMEMBERED = 20_000
_WARM_UP_AGAIN_SECONDS = 61

_log = logging.getLogger(__name__)
# A query's name, and what it asks.
_Key = tuple[str, tuple[View, ...]]


@dataclass
class _Job:
    key: _Key
    late_at: float
    answers: list[Answers] = field(default_factory=list)
    # Why there are no answers, as the metric names it.
    failure: str = "late"
    is_counted: bool = False


class LookQueue:
    """No method waits for a look. A restart needs none of this, as the alert log has the shots."""

    def __init__(self, looks: ShotLooks, wait_seconds: float) -> None:
        self._looks = looks
        self._wait_seconds = wait_seconds
        self._changed = threading.Condition()
        self._open: dict[_Key, _Job] = {}
        self._ended: OrderedDict[_Key, _Job] = OrderedDict()
        # Shots that would alert anyway go before those that a look might rescue.
        self._matches, self._rescues = deque[_Job](), deque[_Job]()
        self._has_news = self._is_closed = False
        self._texts: Sequence[str] = ()
        self._warm_up_at, self._model = math.inf, ""
        self._usual_seconds = 0.0
        self._thread = threading.Thread(target=self._work, name="second look", daemon=True)
        self._thread.start()

    def expect(self, texts: Sequence[str], model: str) -> None:
        """Has the models loaded ahead, once there are texts that it will be asked about."""
        with self._changed:
            if texts and (not self._texts or model != self._model):
                self._warm_up_at = 0
                self._changed.notify()
            self._texts, self._model = texts, model

    def verdict(self, name: str, case: Case, least: float) -> tuple[float, SecondLook] | None:
        """Gives the shot's confidence and its look, or None while that is awaited."""
        key = name, case.views
        with self._changed:
            if key not in self._ended and key not in self._open:
                self._add(_Job(key, time.monotonic() + self._wait_seconds), case, least)
            if not (job := self._ended.get(key)):
                return None
        confidence, look = case.first_confidence, case.without_look()
        if job.answers:
            confidence, look = case.settle(job.answers)
        if not job.is_counted:
            from shotsift.runtime import metrics  # Most commands start without it.

            outcome = outcome_of(case.first_confidence, confidence, least)
            metrics.LOOKS.labels("alert", outcome if job.answers else job.failure).inc()
            job.is_counted = True
        return confidence, look

    def take_news(self) -> bool:
        """Ends the waits that are over, and says whether any has ended since the last call."""
        with self._changed:
            while (job := next(iter(self._open.values()), None)) and job.late_at < time.monotonic():
                self._end(job)
            had_news, self._has_news = self._has_news, False
            return had_news

    def close(self) -> None:
        """Waits only briefly for its thread, which may be importing torch."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join(1)

    def _add(self, job: _Job, case: Case, least: float) -> None:
        self._open[job.key] = job
        if len(self._open) > _MOST_OPEN:
            self._end(job)
            return
        for jobs in (self._matches, self._rescues):
            # While the model loads, nothing else takes out those that have ended.
            while jobs and jobs[0].key not in self._open:
                jobs.popleft()
        (self._matches if case.first_confidence >= least else self._rescues).append(job)
        self._changed.notify()

    def _end(self, job: _Job, answers: Sequence[Answers] = (), failure: str = "late") -> None:
        with self._changed:
            if self._open.get(job.key) is job:
                job.answers, job.failure = [*answers], failure
                self._ended[job.key], self._has_news = self._open.pop(job.key), True
                if len(self._ended) > _REMEMBERED:
                    self._ended.popitem(last=False)

    def _work(self) -> None:
        while True:
            with self._changed:
                if self._is_closed:
                    return
                jobs = self._matches or self._rescues
                job = jobs.popleft() if jobs else None
                if not job and (not self._texts or time.monotonic() < self._warm_up_at):
                    self._changed.wait(1)
                    continue
            if job:
                self._take(job)
            else:
                self._warm_up()

    def _take(self, job: _Job) -> None:
        started, views = time.monotonic(), job.key[1]
        # When it is behind, starting on the oldest would only make every look end too late.
        if job.late_at - started < min(self._usual_seconds, self._wait_seconds / 2):
            self._end(job)
            return
        try:
            with cancellable(lambda: not self._is_closed and time.monotonic() < job.late_at):
                self._end(job, [self._looks.answers(view, is_urgent=True) for view in views])
        except DeadlineError:
            self._end(job)
        except Exception as error:  # Whatever went wrong, the alert must still go out.
            _report(error)
            self._end(job, failure="unavailable")
            self._warm_up_at = min(self._warm_up_at, started + _WARM_UP_AGAIN_SECONDS)
        self._usual_seconds = max(time.monotonic() - started, 0.8 * self._usual_seconds)

    def _warm_up(self) -> None:
        self._warm_up_at = math.inf
        try:
            with cancellable(lambda: not (self._is_closed or self._matches or self._rescues)):
                self._looks.warm_up(self._texts)
        except DeadlineError:  # A look takes over the wait for the model.
            self._warm_up_at = 0
        except Exception as error:
            _report(error)
            self._warm_up_at = time.monotonic() + _WARM_UP_AGAIN_SECONDS


def _report(error: Exception) -> None:
    if not isinstance(error, ShotsiftError):
        _log.exception("a second look failed")
    elif not isinstance(error, NoLookError):  # That has been logged once.
        _log.warning("a second look failed: %s", error)
