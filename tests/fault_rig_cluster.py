"""The four services over Kafka and a replicated Redis, and the faults that they can meet."""

import signal
import time

import pytest
from deployment import eventually
from fault_rig import Rig

from shotsift.cli.running import TRY_AGAIN
from shotsift.core.errors import RetryError
from shotsift.index.checkpoints import CatalogLostError

# "live" is a segmenter with the feed. Each video has a segmenter of its own too. An extractor has
# the pictures, speech and screen text.
SERVICES = ("extractor", "indexer", "query", "live")


class ClusterRig(Rig):
    WRITER = "indexer"
    FAULTS = (
        *((verb, name) for verb in ("kill", "freeze") for name in SERVICES),
        *((verb, name) for verb in ("add", "terminate") for name in ("extractor", "indexer")),
        *(("interrupt_a_video", how) for how in ("kill", "terminate", "freeze")),
        *((verb, name) for verb in ("kill_server", "freeze_server") for name in ("kafka", "redis")),
        ("kill_models", "extractor"),
        ("fail_over", "in step"),
        ("fail_over", "lagging"),
        ("fill_the_disk",),
        ("damage", "with a backup"),
        ("damage", "without one"),
    )

    def __init__(self, folder, deployment, disk, chance, feed_url, kafka, redis):
        super().__init__(folder, deployment, disk, chance)
        self._feed_url, self._kafka, self._redis = feed_url, kafka, redis
        self._segmenters = []
        self.begin(SERVICES)

    @staticmethod
    def victim_of(fault):
        if fault[0] == "interrupt_a_video":
            return "segmenter"
        return fault[-1] if fault[-1] in SERVICES else None

    def start(self, name):
        live = "segmenter", self._feed_url, "--channel", "live"
        return self.deployment.start(*(live if name == "live" else [name]))

    def searcher(self):
        return self.replicas["query"][0]

    def feed(self):
        self._wait_for_segmenters(leaving=3)
        self.videos.append(self.new_video())
        self._segment(self.videos[-1]).address("http")

    def feed_again(self):
        self._segment(*self.videos)

    def wait_for_videos(self):
        self._wait_for_segmenters(leaving=0)
        super().wait_for_videos()

    def finish(self):
        outcome = super().finish()
        assert self.deployment.objects("dead-letters") == []
        return outcome

    def interrupt_a_video(self, how):
        time.sleep(self.chance.uniform(0.05, 0.4))
        if how == "freeze":
            self.freeze_process(self._segmenters[-1].process, "segmenter")
            return
        if how == "kill":
            self._segmenters.pop().stop(signal.SIGKILL)
        else:
            self.expect_to_stop([self._segmenters.pop()], statuses=(0, TRY_AGAIN))
        self._segment(self.videos[-1])

    def kill_server(self, name):
        self.pause()
        server = self._kafka if name == "kafka" else self._redis.primary
        server.stop(signal.SIGKILL)
        if name == "redis":
            self.expect_unready("query", "indexer", "live")
        server.start()
        self._rebuild_if_needed()

    def freeze_server(self, name):
        self.expect_ready()
        # For a while after a failover, a reader is still served by the old primary.
        servers = [self._kafka] if name == "kafka" else [self._redis.primary, self._redis.replica]
        for server in servers:
            server.send_signal(signal.SIGSTOP)
        try:
            if name == "kafka":
                assert self.search().hits
                self.expect_unready("extractor", "indexer", "live")
            else:
                started = time.monotonic()
                with pytest.raises(RetryError, match="does not answer"):
                    self.search()
                assert time.monotonic() - started < 12
                self.expect_unready("query", "indexer", "live")
            stopped = self.stop_in_outage(name)
        finally:
            for server in servers:
                server.send_signal(signal.SIGCONT)
        self.recover(stopped)

    def fail_over(self, replica):
        is_lagging = replica == "lagging"
        if is_lagging:
            self.expect_ready()
            self._redis.detach_replica()
            before = self.snapshot()
            # Half the time it misses only shots, and otherwise a checkpoint too.
            if self.sometimes("lose a checkpoint") or self.chance.random() < 1 / 3:
                self.feed()
                eventually(lambda: self.snapshot().meta["checkpoint"] != before.meta["checkpoint"])
            else:
                eventually(lambda: self.snapshot().shots != before.shots)
        self._redis.fail_over(lagging=is_lagging)
        self._rebuild_if_needed()

    def _rebuild_if_needed(self):
        """Does as the operations guide says, until new shots are stored again."""
        began = time.time()

        def is_indexing():
            try:
                return self.snapshot().newest_micros > began * 1e6
            except CatalogLostError:
                self.expect_unready("query", "indexer")
                self.deployment.run("rebuild")
                self.events["rebuilds"] += 1
                return False

        eventually(is_indexing)
        self.expect_ready()

    def _segment(self, *videos):
        self._segmenters.append(self.deployment.start("segmenter", *videos, "--channel", "files"))
        return self._segmenters[-1]

    def _wait_for_segmenters(self, leaving):
        while len(self._segmenters) > leaving:
            segmenter = self._segmenters.pop(0)
            assert segmenter.process.wait(300) == 0, segmenter.entries()[-3:]
