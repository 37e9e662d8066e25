"""Live channels shared between segmenters, over Kafka and Redis."""

import itertools
import signal
import time

from clips import RATE, hits, status
from deployment import eventually
from feeds import broadcast, paced

from shotsift.segmenter.live.leases import Leases
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.sqlite_catalog import SqliteCatalog


def as_on_air(pieces):
    """A route whose every connection joins the programme wherever it has got to."""
    started = time.monotonic()
    return lambda: paced(pieces[round((time.monotonic() - started) * RATE) :])


def test_twenty_feeds_outlive_their_segmenter(deployment, web, tmp_path):
    del deployment.environment["SHOTSIFT_LEASE_SECONDS"]
    pieces = broadcast(150, seconds=1)
    lines = ["#EXTM3U"]
    for number in range(20):
        web.routes[f"/{number}"] = as_on_air(pieces)
        lines += [f"#EXTINF:-1,Channel {number}", f"{web.url}/{number}"]
    (listed := tmp_path / "tv.m3u").write_text("\n".join(lines))
    deployment.start("extractor"), deployment.start("indexer")
    segmenters = [deployment.start("segmenter", listed) for _ in range(2)]

    def channels():
        return status(deployment.settings).channels

    def shares():
        before = [{str(s.labels): s.value for s in segmenter.samples()} for segmenter in segmenters]
        time.sleep(2)
        return [
            sum(
                s.name == "shotsift_video_seconds_total" and s.value > earlier.get(str(s.labels), 0)
                for s in segmenter.samples()
            )
            for segmenter, earlier in zip(segmenters, before, strict=True)
        ]

    eventually(lambda: shares() == [10, 10])
    segmenters[0].stop(signal.SIGKILL)
    killed_at = time.time()
    eventually(lambda: all(c.aired_until.seconds > killed_at + 3 for c in channels()))
    assert segmenters[1].stop() == 0

    taken_over = [g for c in channels() for g in c.gaps if g.seconds > 8]
    assert len(taken_over) == 10
    assert {gap.reason for gap in taken_over} == {"no segmenter was reading it"}
    print(f"taken over after at most {max(gap.seconds for gap in taken_over):.1f} s")
    assert max(gap.seconds for gap in taken_over) < 30
    found = sorted(hits(deployment.settings, "dog"), key=lambda hit: (hit.channel, hit.aired_at))
    assert len({hit.shot_id for hit in found}) == len(found)
    for one, following in itertools.pairwise(found):
        if one.channel == following.channel:
            assert (following.aired_at - one.aired_at).total_seconds() > one.end - one.start - 0.01


def test_leases_are_shared_handed_over_and_not_lost_to_an_outage(tmp_path):
    now, wanted = [0.0], set("abcd")
    one, two = (
        Leases(LeaseStore(SqliteCatalog(tmp_path / "roster")), 10, lambda: now[0]) for _ in range(2)
    )
    assert (one.round(wanted, set()), two.round(wanted, set())) == (wanted, set())
    assert one.round(wanted, busy=wanted) == set("ab")
    assert two.round(wanted, set()) == set()
    one.round(wanted, busy=set("ab"))
    assert two.round(wanted, set()) == set("cd")

    now[0] += 3600
    assert two.round(wanted, set("cd")) == set("cd")
    for _ in range(10):
        now[0] += 1
        held = two.round(wanted, set("cd"))
    assert held == wanted
    assert one.round(wanted, set("ab")) == set()
    two.resign()
    assert one.round(wanted, set()) == wanted
