"""Stores live channels' footage in the background, so that no feed waits for the store."""

from collections.abc import Callable
from functools import partial

from shotsift.footage.backlog import Backlog
from shotsift.footage.frames import KeptFrames
from shotsift.index.file_store import FileStore
from shotsift.v1.pipeline_pb2 import ShotFrames


class Archive:
    def __init__(self, files: FileStore, warn: Callable[[str], None], *, keep_frames: bool) -> None:
        self._frames = KeptFrames(files) if keep_frames else None
        self._backlog = Backlog(warn)

    def keep(self, message: ShotFrames) -> None:
        if self._frames:
            shot, jpegs = message.shot, list(message.jpegs)
            write = partial(self._frames.put, shot.source_id, shot.number, jpegs)
            self._backlog.add(write, sum(map(len, jpegs)))

    def close(self) -> None:
        self._backlog.close()
