"""Transcribes excerpts, and gives each shot the words that were said in it."""

import re
from collections.abc import Callable, Sequence

import xxhash

from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.index.lines import UNSPACED
from shotsift.media import opus
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.facts import LANGUAGES, MAX_SOUND_SECONDS, TimedWord
from shotsift.v1.pipeline_pb2 import Excerpt, Utterance
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Caption, Shot, Word

# None stands for speech in a language that the model lacks.
Heard = list[TimedWord] | None
Transcribe = Callable[[Sequence[Floats], str], list[Heard]]

_REMEMBERED = 4096
_IDLE_SPACE = re.compile(f"(?<={UNSPACED.pattern}) (?={UNSPACED.pattern})")


class SpeechReader:
    """It remembers recent utterances, since one that lies across a cut comes twice."""

    def __init__(self, transcribe: Transcribe) -> None:
        self._transcribe = transcribe
        self._heard: dict[tuple[str, int], Heard] = {}

    def __call__(self, excerpts: Sequence[Excerpt]) -> list[list[list[Caption] | None]]:
        """Gives the captions of each shot of each excerpt, or None where they are unknown."""
        for key in [*self._heard][:-_REMEMBERED]:
            del self._heard[key]
        for language in {excerpt.language for excerpt in excerpts}:
            if language not in LANGUAGES:
                raise BadInputError(f"there is no speech model for the language {language[:20]!r}")
            own = (u for e in excerpts if e.language == language for u in e.utterances)
            new = {key: u for u in own if (key := _key(language, u)) not in self._heard}
            if new:
                heard = self._transcribe([*map(_samples, new.values())], language)
                self._heard.update(zip(new, heard, strict=True))
        return [
            [_captions(each.shot, heard) for each in excerpt.shots]
            for excerpt in excerpts
            for heard in [[(u, self._heard[_key(excerpt.language, u)]) for u in excerpt.utterances]]
        ]


def _key(language: str, utterance: Utterance) -> tuple[str, int]:
    return language, xxhash.xxh3_128_intdigest(utterance.sound)


def _samples(utterance: Utterance) -> Floats:
    samples = opus.decode(utterance.sound)
    if len(samples) > MAX_SOUND_SECONDS * SAMPLE_RATE:
        raise BadInputError(f"an utterance lasts over {MAX_SOUND_SECONDS} s")
    return samples


def _captions(shot: Shot, utterances: Sequence[tuple[Utterance, Heard]]) -> list[Caption] | None:
    """A word belongs to the shot that has its middle. One with only foreign speech is unknown.

    In any other, a caption without text spans each foreign utterance.
    """
    captions, foreign = [], []
    for utterance, heard in utterances:
        zero, last = utterance.start_seconds, utterance.end_seconds
        since, until = max(zero, shot.start_seconds), min(last, shot.end_seconds)
        if heard is None and since < until:
            foreign.append(Caption(start_seconds=since, end_seconds=until))
        words = [
            Word(text=text, start_seconds=round(zero + start, 3), end_seconds=round(zero + end, 3))
            for text, start, end in heard or ()
            # A word's times can overshoot, and other shots may not have been given its utterance.
            if shot.start_seconds <= min(zero + (start + end) / 2, last - 1e-3) < shot.end_seconds
        ]
        if words:
            captions.append(
                Caption(
                    start_seconds=max(words[0].start_seconds, shot.start_seconds),
                    end_seconds=min(words[-1].end_seconds, shot.end_seconds),
                    text=_IDLE_SPACE.sub("", " ".join(word.text for word in words)),
                    track="speech",
                    kind=TEXT_KIND_SPEECH,
                    words=words,
                )
            )
    return None if foreign and not captions else captions + foreign
