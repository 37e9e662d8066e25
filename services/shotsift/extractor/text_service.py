"""An extractor of text: from excerpts to a layer of speech or screen text for their shots."""

import math
import time
from collections.abc import Callable, Sequence

from shotsift.bus.interface import Producer
from shotsift.core.errors import BadInputError, RetryError, ShotsiftError, StoppedError
from shotsift.core.records import TEXT_EXTRACTORS, Kind, shown_place
from shotsift.extractor.text_models import ReadText, Texts
from shotsift.runtime import metrics
from shotsift.v1.pipeline_pb2 import Excerpt, ShotScores
from shotsift.v1.records_pb2 import Source

_REST_SECONDS = 600
_MOST_SOURCES_NOTED = 10_000
# So much foreign speech in one source is no passing word.
_FOREIGN_SECONDS = 10


class TextExtractor:
    """When its model fails, it has the batch tried again if the topic `can_wait`.

    Otherwise it warns, and drops excerpts for a while. Their shots' text is then unknown.
    An excerpt that it cannot read becomes a dead letter if the topic `can_wait`, or a warning.
    """

    def __init__(
        self,
        kind: Kind,
        read: ReadText,
        output: Producer,
        warn: Callable[[str], None],
        *,
        can_wait: bool,
    ) -> None:
        self._kind, self._name = kind, TEXT_EXTRACTORS[kind]
        self._read, self._output, self._warn, self._can_wait = read, output, warn, can_wait
        # By language, since each may have its own model.
        self._resting_until: dict[str, float] = {}
        self._foreign_seconds: dict[str, float] = {}

    def is_available(self, language: str) -> bool:
        return time.monotonic() > self._resting_until.get(language, -math.inf)

    def extract(self, batch: Sequence[Excerpt]) -> None:
        for language in {excerpt.language for excerpt in batch if excerpt.shots}:
            self._send_texts([e for e in batch if e.shots and e.language == language])
        for source in (excerpt.source for excerpt in batch if not excerpt.shots):
            self._output.send(source.source_id, ShotScores(source=source).SerializeToString())
        self._output.flush()

    def _send_texts(self, excerpts: Sequence[Excerpt]) -> None:
        for excerpt, own in zip(excerpts, self._texts(excerpts), strict=False):
            for message, captions in zip(excerpt.shots, own, strict=True):
                shot, result = message.shot, ShotScores(source=excerpt.source)
                seconds = max(0.0, shot.end_seconds - shot.start_seconds)
                if captions is None:
                    metrics.TEXT_LEFT_OUT.labels(self._name, "language").inc()
                    self._note_foreign(excerpt, seconds)
                    continue
                for foreign in (caption for caption in captions if not caption.text):
                    self._note_foreign(excerpt, foreign.end_seconds - foreign.start_seconds)
                result.MergeFrom(message)
                result.shot.captions.extend(caption for caption in captions if caption.text)
                result.shot.text_kinds.append(self._kind)
                self._output.send(excerpt.source.source_id, result.SerializeToString())
                metrics.SHOTS.labels(self._name).inc()
                metrics.TEXT_SECONDS.labels(self._name).inc(seconds)

    def _texts(self, excerpts: Sequence[Excerpt]) -> Texts:
        began, language = time.monotonic(), excerpts[0].language
        try:
            if self.is_available(language):
                return self._read(excerpts)
        except StoppedError:
            raise
        except BadInputError as error:
            if self._can_wait or len(excerpts) > 1:  # They are then tried one at a time.
                raise
            start = excerpts[0].shots[0].shot.start_seconds
            self._warn(
                f"{_place(excerpts[0].source)}: the {self._name} extractor cannot read the shot "
                f"at {start:.0f} s: {error}"
            )
        except ShotsiftError as error:
            if self._can_wait:
                raise RetryError(str(error)) from error
            self._resting_until[language] = time.monotonic() + _REST_SECONDS
            self._warn(
                f"{self._name.replace('-', ' ')} is left out for now, and indexing the files again "
                f"will add it: {error}"
            )
        finally:
            metrics.TEXT_BUSY.labels(self._name).inc(time.monotonic() - began)
        count = sum(len(excerpt.shots) for excerpt in excerpts)
        metrics.TEXT_LEFT_OUT.labels(self._name, "unavailable").inc(count)
        return ()

    def _note_foreign(self, excerpt: Excerpt, seconds: float) -> None:
        source, noted = excerpt.source, self._foreign_seconds
        if len(noted) > _MOST_SOURCES_NOTED:
            noted.clear()
        before = noted.get(source.source_id, 0.0)
        noted[source.source_id] = before + seconds
        if before < _FOREIGN_SECONDS <= before + seconds:
            cause = (
                f"the model only guesses at it under the language {excerpt.language!r}; check"
                if excerpt.language
                else "the model lacks its language; give"
            )
            self._warn(
                f"{_place(source)}: some speech is left out, as {cause} "
                "--language or --channel-languages"
            )


def _place(source: Source) -> str:
    return source.channel if source.address else shown_place(source)
