"""Whole lines of text, cut to shots and stored as the services do it."""

from contextlib import closing, contextmanager
from itertools import pairwise
from types import SimpleNamespace

from scores import MODEL, bank, engine, registration, scored

from shotsift.api import grpc_server
from shotsift.api.http.site import WebSite
from shotsift.app.querying import make_service
from shotsift.indexer.service import Indexer
from shotsift.runtime.http import serving_http
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.runtime.probes import Probes
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Box, Caption, Word

BANK = bank("things", "podium")


def caption(start, end, text, track="en", **fields):
    return Caption(start_seconds=start, end_seconds=end, text=text, track=track, **fields)


def written(start, end, text):
    place = Box(left=0.125, top=0.75, right=0.5, bottom=0.875)
    return caption(start, end, text, "screen", kind=TEXT_KIND_SCREEN, place=place)


def spoken(start, text, pace=0.5):
    """A word every `pace` seconds. Text without spaces has a word for each part between bars."""
    words = [
        Word(text=word, start_seconds=start + at * pace, end_seconds=start + (at + 1) * pace)
        for at, word in enumerate(text.replace("|", " ").split())
    ]
    text, end = text.replace("|", ""), words[-1].end_seconds
    return caption(start, end, text, "speech", kind=TEXT_KIND_SPEECH, words=words)


def parts_of(lines, start, end, zero=0):
    """Yields what lies between two times, on a clock that starts at `zero`."""
    for line in lines:
        part = Caption.FromString(line.SerializeToString())
        part.start_seconds = max(line.start_seconds, start) - zero
        part.end_seconds = min(line.end_seconds, end) - zero
        part.ClearField("words")
        for word in (word for word in line.words if start <= word.start_seconds < end):
            times = word.start_seconds - zero, word.end_seconds - zero
            part.words.add(text=word.text, start_seconds=times[0], end_seconds=times[1])
        if line.words:
            part.text = (" " if " " in line.text else "").join(word.text for word in part.words)
        if part.text and part.start_seconds < part.end_seconds:
            yield part


def store(index, lines, cuts, *, segment_shots=3, kinds=None, **source):
    """The source starts at the first cut. Its text comes late, a kind at a time, and twice."""
    indexer, zero = Indexer(index, segment_shots=segment_shots), cuts[0]
    indexer.register(registration(BANK))
    source = {"duration_seconds": cuts[-1] - zero, "total_shots": len(cuts) - 1} | source
    shots = [scored(n, (BANK, [n]), embedding=[[1, n, 0]], **source) for n in range(1, len(cuts))]
    for message, (start, end) in zip(shots, pairwise(cuts), strict=True):
        message.shot.start_seconds, message.shot.end_seconds = start - zero, end - zero
        indexer.store([message])
    for kind in {line.kind for line in lines} if kinds is None else kinds:
        late = [ShotScores(source=m.source, shot=m.shot, model=MODEL) for m in shots]
        for message, span in zip(late, pairwise(cuts), strict=True):
            message.shot.text_kinds.append(kind)
            message.shot.captions.extend(
                parts_of((c for c in lines if c.kind == kind), *span, zero)
            )
        indexer.store(late)
        indexer.store(late[::2])


def service_of(settings, index, lags=dict):
    return closing(make_service(settings, index, engine(index), lags))


@contextmanager
def serving(service):
    """Serves the page and gRPC from this process."""
    listening, lifecycle = ListenOptions(), Lifecycle()
    lifecycle.working()
    probes = Probes(listening, lifecycle)
    probes.site = WebSite(service, listening)
    with (
        serving_http(listening, (0,), probes) as url,
        grpc_server.serving(service, listening, 0, lifecycle) as grpc,
    ):
        yield SimpleNamespace(url=url, grpc=grpc)
