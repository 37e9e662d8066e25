"""An answer to a search, as plain Python values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from shotsift.core.records import KIND_NAMES, all_text
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Caption

# A Term without its score.
TermFacts = tuple[str, str, str | None, float, bool, str]


@dataclass(frozen=True)
class Term:
    """A keyword's `score`, from 0 to 1 and before any `not`. `bank` is None for a free phrase."""

    keyword: str
    concept: str
    bank: str | None
    score: float
    weight: float
    negated: bool
    # name, synonym, inflection, similar, phrase, captions or examples.
    route: str


@dataclass(frozen=True)
class CaptionLine:
    start: float
    end: float
    text: str
    track: str

    @classmethod
    def of(cls, caption: Caption) -> "CaptionLine":
        return cls(caption.start_seconds, caption.end_seconds, caption.text, caption.track)


@dataclass(frozen=True)
class Quote:
    """A sentence or a line on screen. Each of `marks` is a slice of `text` that was sought."""

    text: str
    marks: list[tuple[int, int]]
    # When it starts and when its first marked word does, in seconds on the hit's clock.
    start: float
    marked: float
    # Of the first marked word.
    aired_at: datetime | None
    track: str
    # captions, speech or screen.
    kind: str

    @classmethod
    def of(cls, quote: pb.Quote, hit: pb.Hit) -> "Quote":
        aired, later = _aired_at(hit), timedelta(seconds=quote.marked_seconds - hit.start_seconds)
        return cls(
            quote.text,
            [(mark.start, mark.end) for mark in quote.marks],
            quote.start_seconds,
            quote.marked_seconds,
            aired and aired + later,
            quote.track,
            KIND_NAMES[quote.kind],
        )

    def with_marks(self, before: str = "**", after: str = "**") -> str:
        """Gives the text with these around the marked words. It escapes nothing."""
        text = self.text
        for start, end in reversed(self.marks):
            text = f"{text[:start]}{before}{text[start:end]}{after}{text[end:]}"
        return text


@dataclass(frozen=True)
class TimedWord:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class TranscriptLine:
    """A whole caption, spoken sentence or line on screen, on its transcript's clock."""

    start: float
    end: float
    text: str
    track: str
    # captions, speech or screen.
    kind: str
    aired_at: datetime | None
    source_id: str
    # Where it starts in that source.
    source_start: float
    words: list[TimedWord]
    # Of screen text: left, top, right and bottom, in shares of the picture.
    box: tuple[float, float, float, float] | None

    @classmethod
    def of(cls, line: pb.TranscriptLine) -> "TranscriptLine":
        caption, box = line.caption, line.caption.place
        return cls(
            caption.start_seconds,
            caption.end_seconds,
            caption.text,
            caption.track,
            KIND_NAMES[caption.kind],
            _aired_at(line),
            line.source_id,
            line.source_seconds,
            [TimedWord(word.start_seconds, word.end_seconds, word.text) for word in caption.words],
            (box.left, box.top, box.right, box.bottom) if caption.HasField("place") else None,
        )


@dataclass(frozen=True)
class Transcript:
    lines: list[TranscriptLine]
    notes: list[str]

    @classmethod
    def from_responses(cls, responses: Iterable[pb.GetTranscriptResponse]) -> "Transcript":
        transcript = cls([], [])
        for response in responses:
            transcript.lines.extend(map(TranscriptLine.of, response.lines))
            transcript.notes.extend(response.notes)
        return transcript


@dataclass(frozen=True)
class LookAnswer:
    """What the model said of a term: the logit of yes, less that of no."""

    text: str
    log_odds: float
    first_confidence: float
    frame: int
    # kept, decoded or thumbnail.
    origin: str

    @classmethod
    def of(cls, answer: pb.LookAnswer) -> "LookAnswer":
        origin = pb.FrameOrigin.Name(answer.origin).removeprefix("FRAME_ORIGIN_").lower()
        return cls(answer.text, answer.log_odds, answer.first_confidence, answer.frame, origin)


@dataclass(frozen=True)
class SecondLook:
    # checked, unchecked or not_needed.
    outcome: str
    first_confidence: float
    answers: list[LookAnswer]

    @classmethod
    def of(cls, look: pb.SecondLook) -> "SecondLook":
        outcome = pb.LookOutcome.Name(look.outcome).removeprefix("LOOK_").lower()
        return cls(outcome, look.first_confidence, [*map(LookAnswer.of, look.answers)])


@dataclass(frozen=True)
class Hit:
    """A shot that was found. `start` and `end` are seconds from the source's first frame."""

    rank: int
    shot_id: str
    source: str
    channel: str | None
    start: float
    end: float
    aired_at: datetime | None
    score: float
    terms: list[Term]
    captions: list[CaptionLine]
    source_id: str
    shot_number: int
    confidence: float
    repeats: list["Hit"]
    following: list["Hit"]
    second_look: SecondLook | None
    speech: list[CaptionLine]
    screen_text: list[CaptionLine]
    quotes: list[Quote]
    # Of the programme, if a guide lists one.
    title: str | None = None

    @classmethod
    def of(cls, hit: pb.Hit, rank: int, terms: Sequence[TermFacts] = ()) -> "Hit":
        texts: dict[int, list[CaptionLine]] = {kind: [] for kind in KIND_NAMES}
        for caption in all_text(hit):
            texts[caption.kind].append(CaptionLine.of(caption))
        return cls(
            rank,
            hit.shot_id,
            hit.source,
            hit.channel or None,
            hit.start_seconds,
            hit.end_seconds,
            _aired_at(hit),
            hit.score,
            [Term(*t[:3], score, *t[3:]) for t, score in zip(terms, hit.term_scores, strict=False)],
            texts[TEXT_KIND_CAPTIONS],
            hit.source_id,
            hit.shot_number,
            hit.confidence,
            [cls.of(repeat, rank, terms) for repeat in hit.repeats],
            [cls.of(later, rank) for later in hit.following],
            SecondLook.of(hit.second_look) if hit.HasField("second_look") else None,
            texts[TEXT_KIND_SPEECH],
            texts[TEXT_KIND_SCREEN],
            [Quote.of(quote, hit) for quote in hit.quotes],
            hit.title or None,
        )


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    interpretation: str
    shots_searched: int
    shots_covered: int
    notes: list[str]
    dropped: list[str]
    good_match: bool
    more: bool
    next_cursor: str
    # The shards that could not be reached, whose shots are left out.
    missing_shards: list[int] = field(default_factory=list)

    @classmethod
    def from_response(cls, response: pb.SearchResponse) -> "Results":
        terms = [
            (t.keyword, t.concept, t.bank or None, t.weight, t.negated, route_name(t.route))
            for t in response.terms
        ]
        return cls(
            [
                Hit.of(hit, rank, terms)
                for rank, hit in enumerate(response.hits, response.offset + 1)
            ],
            response.interpretation,
            response.shots_searched,
            response.shots_covered,
            list(response.notes),
            list(response.dropped),
            response.good_match,
            response.more,
            response.next_cursor,
            list(response.missing_shards),
        )


@dataclass(frozen=True)
class Location:
    """Where a term matched best in a shot. Only a region has a `frame`, a `box` and `heat`."""

    keyword: str
    concept: str
    negated: bool
    # region, frame, text or unknown.
    extent: str
    confidence: float | None
    frame: int | None
    # Left, top, right and bottom, in shares of the picture.
    box: tuple[float, float, float, float] | None
    # For each of 14 by 14 patches, row by row, from 0 to 1.
    heat: list[float]

    @classmethod
    def of(cls, found: pb.TermLocation) -> "Location":
        box, is_region = found.box, found.extent == pb.EXTENT_REGION
        return cls(
            found.term.keyword,
            found.term.concept,
            found.term.negated,
            pb.Extent.Name(found.extent).removeprefix("EXTENT_").lower(),
            found.confidence if found.HasField("confidence") else None,
            found.frame if is_region else None,
            (box.left, box.top, box.right, box.bottom) if is_region else None,
            [round(heat, 2) for heat in found.heat],
        )


@dataclass(frozen=True)
class Alert:
    """A hit of a standing query. It is a `repeat` if its story has had an alert before."""

    alert_id: int
    name: str
    story_id: int
    repeat: bool
    # checked, unchecked, or not_needed if it rests on text alone.
    look: str
    hit: Hit

    @classmethod
    def from_message(cls, alert: pb.Alert) -> "Alert":
        is_repeat = alert.story_id != alert.alert_id
        hit = Hit.of(alert.hit, 1)
        look = hit.second_look.outcome if hit.second_look else "unchecked"
        return cls(alert.alert_id, alert.name, alert.story_id, is_repeat, look, hit)


def _aired_at(message: pb.Hit | pb.TranscriptLine) -> datetime | None:
    return message.aired_at.ToDatetime(UTC) if message.HasField("aired_at") else None


def route_name(route: pb.Route.ValueType) -> str:
    return pb.Route.Name(route).removeprefix("ROUTE_").lower() if route else ""
