"""Runs live channels in this process, and reads back what was indexed."""

import itertools
import threading
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from clips import ColourScorer, Log, hits, status
from deployment import eventually

from shotsift.app.intake import LiveSources
from shotsift.app.pipeline import Pipeline
from shotsift.core.cores import CoreBudget
from shotsift.ingest.batch import Batch
from shotsift.media import hls
from shotsift.v1.query_pb2 import ChannelStatus


def impatient(settings):
    return replace(settings, stall_seconds=1, lease_seconds=2, settle_seconds=0.5)


@contextmanager
def on_air(settings, *channels, scorer=None, listed=None):
    log = Log()
    pipeline = Pipeline(settings, scorer or ColourScorer(), CoreBudget(), log)
    live = LiveSources(listed or (lambda: channels), for_ever=True)
    thread = threading.Thread(target=pipeline.run, args=(Batch([]), live), daemon=True)
    # Tests move their playlists on at once, so the wait for a reload is cut short.
    with patch.object(hls, "reload_seconds", lambda *_, **__: 0.25):
        thread.start()
        try:
            yield log
        finally:
            pipeline.stop()
            thread.join(60)
    assert not thread.is_alive()


def channel(settings, name="news"):
    return next((c for c in status(settings).channels if c.name == name), ChannelStatus())


def wait_for_seconds(settings, seconds, name="news"):
    eventually(lambda: channel(settings, name).seconds > seconds - 0.25, 30)


def timeline(settings, name="news"):
    """Each shot's air time and length. Checks that no moment is indexed twice."""
    found = sorted(hits(settings, channels=name), key=lambda hit: hit.aired_at)
    shots = [(hit.aired_at, round(hit.end - hit.start, 1)) for hit in found]
    assert len({hit.shot_id for hit in found}) == len(found)
    for (start, seconds), (following, _) in itertools.pairwise(shots):
        assert (following - start).total_seconds() > seconds - 0.06
    return shots


def lengths(settings, name="news"):
    return [seconds for _, seconds in timeline(settings, name)]
