"""A failure anywhere around live channels ends them promptly, with its cause."""

import threading
from concurrent.futures import Future
from dataclasses import replace

import pytest
from airing import channel, impatient
from clips import ColourScorer, Log
from deployment import eventually
from feeds import broadcast, multiplex, paced

from shotsift.app.intake import LiveSources
from shotsift.app.pipeline import Pipeline
from shotsift.app.storage import open_lease_store
from shotsift.bus.memory import MemoryTopic
from shotsift.core.channels import Channel
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import ShotsiftError
from shotsift.footage.record.write_queue import WriteQueue
from shotsift.ingest.batch import Batch
from shotsift.segmenter.live import manager as manager
from shotsift.segmenter.live.recorder import Recorder


@pytest.fixture
def settings(settings):
    return impatient(settings)


def fail(*_, **__):
    raise ShotsiftError("the real cause")


def start(settings, *channels):
    """Returns the pipeline, its log, and the outcome of its run."""
    log, outcome = Log(), Future()
    pipeline = Pipeline(settings, ColourScorer(), CoreBudget(), log)

    def run():
        try:
            outcome.set_result(pipeline.run(Batch([]), LiveSources(lambda: channels, True)))
        except ShotsiftError as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return pipeline, log, outcome


def leases(settings):
    with open_lease_store(settings) as lease_store:
        return [key for key in lease_store.read() if key.startswith(("lease/", "member/"))]


@pytest.mark.parametrize(
    "part",
    [
        "shotsift.indexer.service.seal_tail",
        "shotsift.segmenter.live.send_queue.send_shot",
        "shotsift.segmenter.live.recorder.shot_message",
        "shotsift.segmenter.live.manager._Running.has_finished",
    ],
    ids=["indexer", "sender", "reader", "supervisor"],
)
def test_a_failure_ends_the_run_and_frees_the_channel(settings, web, monkeypatch, part):
    monkeypatch.setattr(part, fail)
    address = web.connections("/a", paced(broadcast(40, seconds=1), 10))
    *_, outcome = start(replace(settings, segment_shots=2), Channel("news", address))
    with pytest.raises(ShotsiftError, match="the real cause"):
        outcome.result(15)
    assert not leases(settings)
    assert channel(settings).state in ("", "not being read")


def test_a_failure_in_one_programme_of_a_multiplex_is_not_swallowed(settings, web, monkeypatch):
    monkeypatch.setattr(Recorder, "record", fail)
    pieces = multiplex(broadcast(6, seconds=1), broadcast(6, seconds=1, seed=1))
    *_, outcome = start(settings, Channel("mux", web.connections("/a", pieces), "all"))
    with pytest.raises(ShotsiftError, match="the real cause"):
        outcome.result(15)


def test_a_stop_gives_up_on_a_bus_that_takes_nothing_and_counts_the_loss(
    settings, web, monkeypatch
):
    thawed, send = threading.Event(), MemoryTopic.send

    def frozen(topic, key, value):
        return (
            thawed.wait()
            if threading.current_thread().name == "sender"
            else send(topic, key, value)
        )

    monkeypatch.setattr(MemoryTopic, "send", frozen)
    monkeypatch.setattr(manager, "_DRAIN_SECONDS", 0.2, raising=False)
    address = web.connections("/a", broadcast(3))
    pipeline, log, outcome = start(settings, Channel("news", address))
    eventually(lambda: log.warnings)
    pipeline.stop()
    try:
        outcome.result(15)
    finally:
        thawed.set()
    assert "3 live shots could not be sent, and will show as a gap" in log.warnings
    assert not leases(settings)


def test_footage_is_still_stored_after_writes_that_fail_unexpectedly():
    warnings, stored = [], threading.Event()
    writes = WriteQueue(warnings.append)
    for _ in range(8):
        writes.add(lambda: 1 / 0, 1)
    writes.add(stored.set, 1)
    writes.close(2)
    assert stored.is_set()
    assert "ZeroDivisionError" in warnings[0]
