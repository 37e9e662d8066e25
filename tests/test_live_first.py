"""Live channels go before files, in one process and in a cluster's segmenter."""

import threading
import time

import pytest
from airing import channel, impatient, on_air
from clips import ColourScorer, clip
from deployment import eventually
from feeds import broadcast

from shotsift.app import stages
from shotsift.bus.memory import MemoryTopic
from shotsift.bus.paced import PacedProducer
from shotsift.bus.shared import SharedProducer
from shotsift.core.channels import Channel
from shotsift.core.errors import StoppedError
from shotsift.runtime import metrics


def test_a_live_shot_waits_only_for_the_batch_in_hand(settings, web, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "MAX_BATCH_SHOTS", 2)
    clip(tmp_path / "drop" / "long.mp4", "red green blue " * 8)
    turns, batches = threading.Semaphore(0), []
    scorer = ColourScorer(on_call=lambda frames: batches.append(frames) or turns.acquire())

    def sent():
        return metrics.SHOTS.labels("segmenter")._value.get()

    before, settings = sent(), impatient(settings)
    channels = Channel("drop", str(tmp_path / "drop")), Channel("news", f"{web.url}/a")
    with on_air(settings, *channels, scorer=scorer):
        try:
            eventually(lambda: batches and sent() - before == 24)
            web.connections("/a", broadcast(2))
            eventually(lambda: sent() - before == 26)
            turns.release(2)
            eventually(lambda: channel(settings).shots == 2, 10)
        finally:
            turns.release(100)


def test_files_that_fill_their_queue_leave_room_for_live_shots_and_keep_whole_batches():
    topic, stopping = MemoryTopic(256), threading.Event()
    live = SharedProducer(topic)
    files = live.until(stopping)
    for _ in range(256):
        files.send("", b"file")
    threading.Timer(0.05, stopping.set).start()
    abort = threading.Timer(5, topic.abort)
    abort.start()
    with pytest.raises(StoppedError):
        files.send("", b"one too many")
    live.send("", b"live")
    abort.cancel()
    assert [topic.poll(256), topic.poll(256)] == [[b"live"], [b"file"] * 256]


def paced_producer(topic, max_backlog):
    return PacedProducer(topic, topic.waiting, max_backlog, threading.Event())


def fill(producer):
    return sum(1 for _ in iter(lambda: producer.offer("", b"file", 0), False))


def test_a_backlog_of_files_does_not_hold_up_a_live_shot():
    topic, stopping = MemoryTopic(1000), threading.Event()
    producer = paced_producer(topic, 100)
    assert fill(producer) == 100
    live = SharedProducer(producer)

    def wait_for_room():
        with pytest.raises(StoppedError):
            live.until(stopping).send("", b"file")

    (waiting := threading.Thread(target=wait_for_room, daemon=True)).start()
    time.sleep(0.05)
    threading.Thread(target=live.send, args=("", b"live"), daemon=True).start()
    eventually(lambda: topic.waiting() == 101, 5)
    stopping.set()
    waiting.join()


def test_files_queue_little_beside_live_channels():
    producer = paced_producer(MemoryTopic(20_000), 10_000)
    assert producer.offer("", b"file", 0)
    producer.send("", b"live")
    assert fill(producer) == 256
