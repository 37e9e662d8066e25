"""Stores live channels' footage in the background, so that no feed waits for the store."""

import time
from collections.abc import Callable
from functools import partial

from shotsift.footage.record.chunks import write_chunk
from shotsift.footage.record.cleaning import Expiry
from shotsift.footage.record.frames import KeptFrames
from shotsift.footage.record.packet_buffer import PacketBuffer
from shotsift.footage.record.write_queue import WriteQueue
from shotsift.media.video import Video
from shotsift.storage.file_store import FileStore
from shotsift.v1.pipeline_pb2 import ShotFrames


class FootageWriter:
    """Queues recordings and kept frames for writing. All of a segmenter's channels share one."""

    def __init__(
        self,
        files: FileStore,
        warn: Callable[[str], None],
        *,
        keep_frames: bool,
        record_hours: float,
    ) -> None:
        self.records = record_hours > 0
        self._files = files
        self._frames = KeptFrames(files) if keep_frames else None
        self._kept_seconds = record_hours * 3600
        self._writes = WriteQueue(warn)
        # It expires its own recordings, since no indexer runs beside `shotsift index -`.
        self._expiry = Expiry(files)

    def packet_buffer(self, video: Video) -> PacketBuffer | None:
        return PacketBuffer(video) if self.records else None

    def keep(
        self, message: ShotFrames, packet_buffer: PacketBuffer | None, zero_seconds: float
    ) -> None:
        """Queues a shot's footage. Its source begins at `zero_seconds` in the buffer's video."""
        shot, now = message.shot, time.time()
        if packet_buffer:
            for chunk in packet_buffer.cut(shot, zero_seconds):
                write = partial(write_chunk, self._files, chunk, now + self._kept_seconds)
                self._writes.add(write, chunk.size_bytes)
            self._expiry.watch(shot.source_id, now + self._kept_seconds)
            if due := self._expiry.take_due(now):
                self._writes.add(partial(self._expiry.delete_expired, due, now), 0)
        if self._frames:
            jpegs = list(message.jpegs)
            write = partial(self._frames.put, shot.source_id, shot.number, jpegs)
            self._writes.add(write, sum(map(len, jpegs)))

    def close(self) -> None:
        self._writes.close()
