"""Shows the model a shot's best frame."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError, DeadlineError, NotFoundError
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.query.look.model import Looker
from shotsift.query.look.questions import Answers, Case, View
from shotsift.query.plan.planner import PhraseEncoder
from shotsift.runtime import metrics
from shotsift.v1 import query_pb2 as pb

# So that a search's next page, or a try with more time, repeats no look.
_REMEMBERED_VIEWS = 4096


def best_frame(place: Place, texts: Sequence[str], model: str, encode: PhraseEncoder) -> int:
    """Gives the number of the shot's frame whose embedding best fits the texts together."""
    segment, row = place
    for layer in segment.embeddings:
        frames, _ = layer.frames(segment.find(layer, np.array([row]))[1])
        if len(frames) > 1:
            return int(np.argmax(frames @ np.sum([encode(model, t)[0] for t in texts], axis=0)))
    return 0


class ShotLooks:
    """It is safe to share between threads. It holds no snapshot while the model works."""

    def __init__(self, index: Index, encode: PhraseEncoder, looker: Looker) -> None:
        self._index = index
        self._encode = encode
        self._looker = looker
        self._lock = threading.Lock()
        self._remembered: OrderedDict[View, Answers] = OrderedDict()

    def answers(self, view: View, *, is_urgent: bool = False) -> Answers:
        """Raises NoLookError, or BadInputError if the shot or its picture is gone."""
        with self._lock:
            if view in self._remembered:
                self._remembered.move_to_end(view)
                return self._remembered[view]
        check_time()
        picture, frame, origin = self._index.read(partial(self._picture, view))
        with metrics.LOOK_SECONDS.time():
            found = self._looker.look(picture, view.texts, is_urgent=is_urgent)
        answers = [
            pb.LookAnswer(text=text, log_odds=log_odds, frame=frame, origin=origin)
            for text, log_odds in zip(view.texts, found, strict=True)
        ]
        with self._lock:
            self._remembered[view] = answers
            if len(self._remembered) > _REMEMBERED_VIEWS:
                self._remembered.popitem(last=False)
        return answers

    def settle(self, case: Case, purpose: str, least: float) -> tuple[float, pb.SecondLook] | None:
        """Waits for a case's looks. Gives None if its picture is gone, and raises NoLookError."""
        is_new = any(view not in self._remembered for view in case.views)
        outcome = "unavailable"
        try:
            confidence, look = case.settle([*map(self.answers, case.views)])
            outcome = outcome_of(case.first_confidence, confidence, least)
        except BadInputError:
            return None
        except DeadlineError:
            outcome = "late"
            raise
        finally:
            metrics.LOOKS.labels(purpose, outcome).inc(is_new)
        return confidence, look

    def warm_up(self, texts: Iterable[str]) -> None:
        """Loads all that a look needs, and takes one, since the first is the slowest."""
        import shotsift.footage.play.stills  # noqa: F401

        self._looker.load()
        self._looker.look(np.zeros((1, 1, 3), np.uint8), ["nothing"], is_urgent=False)
        if model := self._index.snapshot().model:
            for text in texts:
                check_time()
                self._encode(model, text)

    def close(self) -> None:
        self._looker.close()

    def _picture(
        self, view: View, snapshot: Snapshot
    ) -> tuple[Bytes, int, pb.FrameOrigin.ValueType]:
        from shotsift.footage.play.stills import frame_still  # Video is slow to import.

        if not (place := snapshot.locate(view.shot)):
            raise NotFoundError("the shot has been removed")
        number = best_frame(place, view.sought, snapshot.model, self._encode)
        still = frame_still(snapshot, self._index.files, place, number)
        return np.asarray(still.image), number, still.origin


def outcome_of(first: float, confidence: float, least: float) -> str:
    """Names what a look did, for the metric."""
    if confidence < least:
        return "refused"
    return "confirmed" if first >= least else "rescued"
