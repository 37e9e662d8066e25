"""The extractor: from a shot's frames to its max-pooled concept score vector."""

import math
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from shotsift.bus.interface import Producer
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_FRAMES_PER_SHOT
from shotsift.core.patch_codes import LAYER_NAME
from shotsift.core.records import ScoredFrames, bank_key
from shotsift.extractor.coded_frames import kept_codes
from shotsift.runtime import metrics
from shotsift.v1.pipeline_pb2 import Registration, ShotFrames, ShotScores

# Again now and then, for an index that was restored from before this extractor started.
_REGISTER_EVERY_SECONDS = 600


class FrameScorer(Protocol):
    @property
    def registration(self) -> Registration: ...

    def refresh(self) -> None:
        """Catches up with banks that were added or removed. Only this changes `registration`."""

    def __call__(self, jpegs: Sequence[bytes], /) -> ScoredFrames: ...


class Extractor:
    def __init__(self, scorer: FrameScorer, output: Producer) -> None:
        self._scorer = scorer
        self._output = output
        self._registered, self._registered_at = Registration(), -math.inf

    def extract(self, batch: Sequence[ShotFrames]) -> None:
        """Scores the frames of all the shots in one go. Sends nothing if any shot is unfit."""
        for message in batch:
            least = 0 if message.shot.text_kinds else 1  # Late text comes without frames.
            if message.HasField("shot") and not least <= len(message.jpegs) <= MAX_FRAMES_PER_SHOT:
                raise BadInputError(f"shot {message.shot.shot_id} has {len(message.jpegs)} frames")
        shots = [message for message in batch if message.HasField("shot") and message.jpegs]
        self._scorer.refresh()
        results = iter(self._score(shots) if shots else ())
        self._register()
        for message in batch:
            shot = message.shot if message.HasField("shot") else None
            if shot is not None and message.jpegs:
                result = next(results)
            else:
                result = ShotScores(source=message.source, shot=shot, thumbnail=message.thumbnail)
            self._output.send(message.source.source_id, result.SerializeToString())
        self._output.flush()
        metrics.SHOTS.labels("extractor").inc(len(shots))
        metrics.FRAMES.labels("extractor").inc(sum(len(shot.jpegs) for shot in shots))

    def _register(self) -> None:
        current = self._scorer.registration
        is_due = time.monotonic() - self._registered_at > _REGISTER_EVERY_SECONDS
        if is_due or current is not self._registered:
            # The index has its added banks already, and they may be too large for a message.
            own = Registration(
                model=current.model,
                embedding_width=current.embedding_width,
                banks=[bank for bank in current.banks if not bank.file],
            )
            if own.model or own.banks:
                self._output.broadcast(ShotScores(registration=own).SerializeToString())
                self._output.flush()
            self._registered, self._registered_at = current, time.monotonic()

    def _score(self, shots: Sequence[ShotFrames]) -> list[ShotScores]:
        registration = self._scorer.registration
        keys = [bank_key(bank) for bank in registration.banks]
        bank_starts = np.cumsum([len(bank.concepts) for bank in registration.banks])[:-1]
        with metrics.INFERENCE.time():
            jpegs = [jpeg for shot in shots for jpeg in shot.jpegs]
            scores, embeddings, patch_codes = self._scorer(jpegs)
        if not (np.isfinite(scores).all() and np.isfinite(embeddings).all()):
            raise BadInputError(f"the model's scores for {shots[0].shot.shot_id} are not finite")
        starts = np.cumsum([0, *(len(shot.jpegs) for shot in shots[:-1])])
        pooled = np.maximum.reduceat(scores, starts).astype("<f4")
        peaks = np.abs(embeddings).max(axis=1, keepdims=True, initial=1e-12)
        codes = np.split(np.rint(embeddings * (32_767 / peaks)).astype("<i2"), starts[1:])
        by_shot = (np.split(array, starts[1:]) for array in (patch_codes, embeddings))
        layers = [
            {LAYER_NAME: kept_codes(*some)} if patch_codes.size else {}
            for some in zip(*by_shot, strict=True)
        ]
        return [
            ShotScores(
                source=shot.source,
                shot=shot.shot,
                model=registration.model,
                scores={
                    key: part.tobytes()
                    for key, part in zip(keys, np.split(vector, bank_starts), strict=True)
                },
                embeddings=[frame.tobytes() for frame in frames if frame.size],
                thumbnail=shot.thumbnail,
                vectors={**shot.vectors, **layer},
            )
            for shot, vector, frames, layer in zip(shots, pooled, codes, layers, strict=True)
        ]
