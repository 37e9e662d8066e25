"""What files and feeds share in making excerpts for the extractors of speech and screen text."""

from collections.abc import Iterable, Sequence

from shotsift.bus.interface import Producer
from shotsift.media.captions.cues import is_forced
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames, ShotScores
from shotsift.v1.records_pb2 import Caption

# So much of a source goes to one extractor, which remembers what it has just heard or read.
_SECONDS_A_KEY = 300


def bare_shot(sent: ShotFrames) -> ShotScores:
    """Gives a shot without its layers. It keeps its thumbnail, as its text may be stored first."""
    bare = ShotScores(source=sent.source, shot=sent.shot, thumbnail=sent.thumbnail)
    del bare.shot.captions[:], bare.shot.text_kinds[:]
    return bare


def excerpt_of(shots: Sequence[ShotScores]) -> Excerpt:
    """Takes shots of one source, in order."""
    bare = (ShotScores(shot=each.shot, thumbnail=each.thumbnail) for each in shots)
    return Excerpt(source=shots[-1].source, shots=bare)


def is_worth_reading(excerpt: Excerpt) -> bool:
    """A shot may be too brief to have a screen. Nothing can be read in it, so it has no text."""
    shot = excerpt.shots[0].shot
    return bool(excerpt.screens) or shot.end_seconds - shot.start_seconds < 1


def send_excerpt(output: Producer, excerpt: Excerpt) -> None:
    part = int(excerpt.shots[0].shot.start_seconds // _SECONDS_A_KEY) if excerpt.shots else 0
    output.send(f"{excerpt.source.source_id}/{part}", excerpt.SerializeToString())


def spoken_spans(captions: Iterable[Caption]) -> list[tuple[float, float]]:
    """Gives the times of the captions that stand for all that is said. Forced ones do not."""
    return [(c.start_seconds, c.end_seconds) for c in captions if not is_forced(c.track)]
