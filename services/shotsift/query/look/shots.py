"""Shows the model a shot's best frame."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError, DeadlineError, NotFoundError
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.query.look.model import Looker, NoLookError
from shotsift.query.look.questions import Answers, Case, View
from shotsift.query.plan.planner import PhraseEncoder
from shotsift.storage.file_store import FileStore
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.shards_pb2 import ShotLook

# So that a search's next page, or a try with more time, repeats no look.
_REMEMBERED_VIEWS = 4096

# Has the model look at a shot, wherever that is kept.
Look = Callable[[View], ShotLook]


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

    def __init__(
        self, index: Index, encode: PhraseEncoder, looker: Looker, files: FileStore | None = None
    ) -> None:
        """`files` has the kept frames and the recordings, if the index's own store does not."""
        self._index = index
        self._files = files or index.files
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
        from shotsift.runtime import metrics  # Most commands start without it.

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

    def look(self, view: View) -> ShotLook:
        """Does as `answers`, and puts what went wrong in its result."""
        is_new = view not in self._remembered
        try:
            return ShotLook(answers=self.answers(view), is_new=is_new)
        except BadInputError:
            return ShotLook(is_gone=True)
        except NoLookError as error:
            return ShotLook(refusal=str(error))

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
        still = frame_still(snapshot, self._files, place, number)
        return np.asarray(still.image), number, still.origin


def settle(
    case: Case, look: Look, purpose: str, least: float
) -> tuple[float, pb.SecondLook] | None:
    """Waits for a case's looks. Gives None if its picture is gone, and raises NoLookError."""
    outcome, is_new, answers = "unavailable", False, list[Answers]()
    try:
        for view in case.views:
            seen = look(view)
            is_new |= seen.is_new or not seen.answers
            if seen.refusal:
                raise NoLookError(seen.refusal)
            if seen.is_gone:
                return None
            answers.append(seen.answers)
        confidence, record = case.settle(answers)
        outcome = outcome_of(case.first_confidence, confidence, least)
    except DeadlineError:
        outcome, is_new = "late", True
        raise
    finally:
        from shotsift.runtime import metrics

        metrics.LOOKS.labels(purpose, outcome).inc(is_new)
    return confidence, record


def outcome_of(first: float, confidence: float, least: float) -> str:
    """Names what a look did, for the metric."""
    if confidence < least:
        return "refused"
    return "confirmed" if first >= least else "rescued"
