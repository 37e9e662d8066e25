"""Shots with speech and screen text, as the extractors store them."""

from scores import bank, engine, registration, scored

from shotsift.client.requests import search_request
from shotsift.indexer.service import Indexer
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Box, Caption, Word

BANK = bank("things", "podium")


def shot(number, *captions, span=None, podium=None, kinds=None, **source):
    """Without `podium` it has no scores, as a late layer has none."""
    pairs = [] if podium is None else [(BANK, [podium])]
    message = scored(number, *pairs, embedding=[[1, podium, 0]] if pairs else None, **source)
    message.shot.start_seconds, message.shot.end_seconds = span or (number - 1, number)
    message.shot.captions.extend(captions)
    message.shot.text_kinds.extend(kinds or ())
    return message


def speech(text, start, step=0.25, joint=" "):
    words = [
        Word(text=word, start_seconds=start + at * step, end_seconds=start + (at + 1) * step)
        for at, word in enumerate(text.split())
    ]
    return utterance(words, joint)


def utterance(words, joint=" "):
    return Caption(
        kind=TEXT_KIND_SPEECH,
        track="speech",
        text=joint.join(word.text for word in words),
        words=words,
        start_seconds=words[0].start_seconds,
        end_seconds=words[-1].end_seconds,
    )


def line(text, top, left=0.1, span=(0, 1)):
    return Caption(
        kind=TEXT_KIND_SCREEN,
        track="screen",
        text=text,
        place=Box(left=left, right=left + 0.3, top=top, bottom=top + 0.05),
        start_seconds=span[0],
        end_seconds=span[1],
    )


def store(index, *batches, segment_shots=3):
    """Each batch is a message, or a list of those that are stored in one write."""
    indexer = Indexer(index, segment_shots=segment_shots)
    indexer.register(registration(BANK))
    for batch in batches:
        indexer.store(batch if isinstance(batch, list) else [batch])


def answer(index, query, **options):
    return engine(index).search(search_request(query, **{"limit": 1000} | options))


def numbers(index, query, **options):
    return sorted(hit.shot_number for hit in answer(index, query, **options).hits)


def marked(hit):
    """Gives its quotes with brackets around the marks."""
    texts = []
    for quote in hit.quotes:
        text = quote.text
        for mark in reversed(quote.marks):
            text = f"{text[: mark.start]}[{text[mark.start : mark.end]}]{text[mark.end :]}"
        texts.append(text)
    return texts
