"""What the probes and the log say while threads work, wait or stall."""

import logging
import os
import signal
import threading
from contextlib import contextmanager, suppress

import pytest

from shotsift.bus.memory import MemoryTopic
from shotsift.core.deadline import lock_timeout_seconds
from shotsift.core.errors import DiskFullError, OutageError, ShotsiftError, StoppedError
from shotsift.extractor import scoring_process
from shotsift.runtime.health import STALLED_SECONDS, Health
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import Stage, consume
from shotsift.v1.records_pb2 import Concept


@pytest.fixture
def lifecycle():
    """It has started, and `pass_time` moves its clock on by as long as a stall takes."""
    now = [0.0]
    lifecycle = Lifecycle(health=Health(lambda: now[0]))
    lifecycle.pass_time = lambda: now.append(now.pop() + STALLED_SECONDS)
    lifecycle.working()
    return lifecycle


@contextmanager
def held_up(lifecycle, *errors):
    """Another thread meets these errors, and then its next try lasts as long as the block."""
    left, entered, released = list(errors), threading.Event(), threading.Event()

    def attempt():
        if left:
            raise left.pop()
        entered.set(), released.wait()

    thread = threading.Thread(target=lifecycle.retry, args=(attempt,), daemon=True)
    thread.start(), entered.wait()
    yield
    released.set(), thread.join()


@pytest.mark.parametrize("part", [lambda whole: whole, Lifecycle.child], ids=["own", "child"])
def test_one_threads_work_does_not_hide_anothers_outage(lifecycle, part):
    seen = []
    lifecycle.watch_readiness(seen.append)
    with held_up(part(lifecycle), DiskFullError("the disk is full")):
        lifecycle.retry(tuple), lifecycle.working()
        assert (lifecycle.is_ready(), lifecycle.is_alive()) == (False, True)
    assert lifecycle.is_ready()
    assert seen == [True, False, True]


@pytest.mark.parametrize("part", [lambda whole: whole, Lifecycle.child, Lifecycle.aside])
def test_one_threads_work_does_not_hide_anothers_stall(lifecycle, part):
    with held_up(part(lifecycle)):
        assert lifecycle.is_alive()
        lifecycle.pass_time(), lifecycle.working()
        assert (lifecycle.is_ready(), lifecycle.is_alive()) == (False, False)
    assert lifecycle.is_alive()


def test_a_service_in_which_nothing_moves_has_stalled(lifecycle):
    lifecycle.pass_time()
    assert not lifecycle.is_alive()


def test_a_thread_that_an_outage_holds_up_has_not_stalled(lifecycle):
    with held_up(lifecycle):
        lifecycle.pass_time()
        with held_up(lifecycle, DiskFullError("the disk is full")):
            assert lifecycle.is_alive()


def test_a_consumer_that_waits_for_input_has_not_stalled(lifecycle):
    polling, topic = threading.Event(), MemoryTopic(1)
    topic.poll = lambda limit: polling.set() or MemoryTopic.poll(topic, limit)
    stage = Stage("indexer", Concept, print, print, 1, 1)
    consumer = threading.Thread(target=consume, args=(topic, stage, lifecycle.child()))
    consumer.start(), polling.wait()
    lifecycle.pass_time(), lifecycle.working()
    is_alive = lifecycle.is_alive()
    topic.close(), consumer.join()
    assert is_alive


def test_a_webhooks_outage_leaves_the_service_ready(lifecycle):
    with held_up(lifecycle.aside(), OutageError("webhook", "down")):
        assert lifecycle.is_ready()


def test_watchers_hear_of_a_lost_broker_and_of_the_stop_but_a_child_goes_on(lifecycle):
    seen, child = [], lifecycle.child()
    lifecycle.watch_readiness(seen.append)
    lifecycle.set_cut_off(True)
    lifecycle.set_cut_off(False)
    lifecycle.stopping.set()
    assert (seen, child.stopping.is_set()) == ([True, False, True, False], False)


def test_a_long_outage_is_logged_once_for_each_cause_and_at_its_end(lifecycle, caplog):
    caplog.set_level(logging.INFO)
    lifecycle.stopping.wait = lambda seconds: False
    errors = [OutageError("redis", "it is full")] * 9
    errors += [OutageError("redis", f"down after {number} tries") for number in range(9, 0, -1)]
    with held_up(lifecycle, *errors):
        pass
    assert [message.split(" after")[0] for message in caplog.messages] == [
        "trying again: redis: down",
        "trying again: redis: it is full",
        "working again",
    ]


def test_only_a_caller_that_tries_again_is_impatient_with_other_writers():
    assert Lifecycle().retry(lock_timeout_seconds) == 10
    assert Lifecycle(retrying=False).retry(lock_timeout_seconds) == 600


def load_pid():
    return lambda jpegs: os.getpid()


@pytest.mark.timeout(60)
@pytest.mark.parametrize("is_stopping", [False, True])
def test_a_frozen_scoring_process_is_not_waited_for(monkeypatch, is_stopping):
    score = scoring_process.ScoringProcess(load_pid, stopping := threading.Event())
    os.kill(pid := score([]), signal.SIGSTOP)
    try:
        if is_stopping:
            stopping.set()
        else:
            monkeypatch.setattr(scoring_process, "_LOAD_SECONDS", 0)
            monkeypatch.setattr(scoring_process, "_FRAME_SECONDS", 1)
        with pytest.raises(ShotsiftError, match=None if is_stopping else "no answer in 1 s") as end:
            score([bytes(10**7)])
        assert isinstance(end.value, StoppedError) == is_stopping
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
