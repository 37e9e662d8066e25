"""Crops, where terms match, and banks scored from codes. One small index has the real model's."""

import io
import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from commands import main
from peers import from_afar
from PIL import Image, ImageDraw, ImageFont
from scores import records_of, seal

from shotsift.app.querying import make_engine, make_service
from shotsift.app.storage import open_index
from shotsift.client import Location, Results
from shotsift.client.requests import search_request, shot_ref
from shotsift.concepts.defaults import built_in_banks
from shotsift.config.settings import Settings
from shotsift.core.deadline import cancellable
from shotsift.core.errors import DeadlineError, NotFoundError
from shotsift.core.records import bank_key, shown_place
from shotsift.index.patches import PATCH_CODES
from shotsift.index.records import EMBEDDINGS
from shotsift.indexer.service import Indexer
from shotsift.media.crops import STAGINGS, read_crop
from shotsift.media.demo_video import photograph, write_video
from shotsift.query.locating import box_of, heat_of
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Box, Shot, Source


def logo(text, colour):
    image = Image.new("RGBA", (400, 300))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((40, 70, 360, 230), 40, colour)
    draw.text((200, 150), text, "white", ImageFont.load_default(120), "mm")
    return image


def file_of(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def frame(subject, mark=None, corner=(0, 0)):
    picture = photograph(subject).resize((480, 270))
    if mark:
        picture.paste(small := mark.resize((100, 75)), corner, small)
    return picture


OURS, THEIRS = logo("KTV", "#c01030"), logo("N24", "#1040c0")
# Each is the one shot of a file that is named by its number.
FRAMES = [
    frame("brick", OURS, (370, 10)),
    frame("coffee"),
    frame("camera", THEIRS, (370, 10)),
    frame("hubble_deep_field", OURS, (20, 180)),
    frame("coins"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its video is gone, and it has a segment and a tail."""
    folder = tmp_path_factory.mktemp("crops")
    for number, picture in enumerate(FRAMES):
        write_video(folder / f"{number}.mp4", [np.asarray(picture)] * 5, 5)
    videos = sorted(folder.iterdir())
    assert main(["index", *map(str, videos), f"--data={folder / 'index'}"]) == 0
    for video in videos:
        video.unlink()
    with open_index(Settings(data=folder / "index")) as index:
        snapshot = index.snapshot()
        seal(index)
        # The coins again, as a release that kept no codes would have stored them.
        (coins,) = (
            r for r in records_of(snapshot) if "4.mp4" in shown_place(snapshot.sources[r.key[0]])
        )
        del coins.layers[PATCH_CODES]
        old = ShotScores(
            source=Source(source_id="old", locations=[{"path": bytes(folder / "old.mp4")}]),
            shot=Shot(shot_id="old", source_id="old", number=1, end_seconds=1),
            model=snapshot.model,
            embeddings=[frame.tobytes() for frame in coins.layers.pop(EMBEDDINGS)],
            scores={key: coins.layers[key].tobytes() for key in snapshot.shots_by_bank},
        )
        Indexer(index).store([old])
    return folder / "index"


@pytest.fixture(scope="module")
def service(folder):
    settings = Settings(data=folder)
    with open_index(settings) as index:
        engine = make_engine(settings, index, long_running=False)
        with closing(make_service(settings, index, engine, dict)) as service:
            yield service


def search(service, query="", **options):
    return Results.from_response(service.Search(search_request(query, **options)))


def name(hit):
    return Path(hit.source).stem


def shot(service, wanted):
    return next(hit for hit in search(service, "cup").hits if name(hit) == wanted)


def matches(results):
    return {name(hit) for hit in results.hits if hit.confidence >= 0.5}


def locate(service, wanted, query="", **options):
    hit = shot(service, wanted)
    request = pb.LocateTermsRequest(search=search_request(query, **options), shot=shot_ref(hit))
    return [*map(Location.of, service.LocateTerms(request).terms)]


def covers(box, across, down):
    left, top, right, bottom = box
    return left <= across <= right and top <= down <= bottom


def test_another_replica_seeks_a_crop_alike(service):
    request = search_request("", like=file_of(OURS))
    assert from_afar(service.engine).search(request) == service.Search(request)


def test_a_logo_finds_its_shots_and_no_others(service):
    found = search(service, like=file_of(OURS))
    assert matches(found) == {name(hit) for hit in found.hits[:2]} == {"0", "3"}
    assert "taken as a crop" in found.notes[0] and "1 of the index's 6 shots" in found.notes[1]
    assert not matches(search(service, like=file_of(OURS), picture_as="whole"))
    assert not matches(search(service, like=file_of(Image.new("RGBA", (50, 50)))))
    files = [shot(service, wanted).source for wanted in "13"]
    assert matches(search(service, like=file_of(OURS), folders=files)) == {"3"}

    # A shot without codes is as unlikely as any other that lacks the logo, and is still listed.
    confidence = {name(hit): hit.confidence for hit in found.hits}
    assert 0.01 < confidence["old"] / confidence["4"] < 100

    first = search(service, like=file_of(OURS), limit=1)
    second = search(service, like=file_of(OURS), limit=1, cursor=first.next_cursor)
    assert first.hits + second.hits == found.hits[:2]
    with pytest.raises(DeadlineError), cancellable(lambda: False):
        search(service, like=file_of(OURS))


@pytest.mark.parametrize("way", ["auto", "crop"])
def test_a_whole_frame_finds_its_shots_with_codes_or_without(service, way):
    grab = file_of(FRAMES[4], "JPEG")
    found = search(service, like=grab, picture_as=way)
    assert matches(found) == {"4", "old"}
    assert ("compared with whole frames" in found.notes[0]) == (way == "auto")
    assert locate(service, "4", like=grab, picture_as=way)[0].extent == "frame"


def test_each_term_says_where_it_matched_or_why_it_cannot(service):
    for wanted, middle in [("0", (0.875, 0.176)), ("3", (0.146, 0.806))]:
        (found,) = locate(service, wanted, like=file_of(OURS))
        assert covers(found.box, *middle) and not covers(found.box, 0.5, 0.5)
    query = 'spoon and "a cup full of espresso" and not dog and indoors and said:hello'
    spoon, cup, dog, indoors, said = locate(service, "1", query)
    assert covers(spoon.box, 0.6, 0.7) and not covers(spoon.box, 0.45, 0.2)
    assert (cup.extent, cup.frame, len(cup.heat), max(cup.heat)) == ("region", 0, 196, 1)
    assert dog.negated and dog.confidence < 0.05 < spoon.confidence
    assert (indoors.extent, indoors.box, said.extent) == ("frame", None, "text")
    assert locate(service, "old", "coin")[0].extent == "unknown"
    with pytest.raises(NotFoundError):
        service.LocateTerms(pb.LocateTermsRequest(shot=shot_ref("none")))


def test_words_have_no_confidence_in_a_shot_without_captions(service):
    assert [at.confidence for at in locate(service, "1", "said:a and not said:b")] == [None, None]


def test_the_command_prints_the_places(service, folder, capsys):
    hit = shot(service, "1")
    arguments = ["locate", hit.shot_id, "spoon and indoors", f"--data={folder}"]
    assert main(arguments) == main([*arguments, "--json"]) == 0
    _, spoon, indoors, first, _ = capsys.readouterr().out.splitlines()
    assert "% across" in spoon and "whole frame" in indoors and len(json.loads(first)["box"]) == 4


def test_the_box_takes_a_patch_of_heat_over_a_stray_peak():
    scores = np.zeros((14, 14), np.float32)
    scores[2:5, 7:11], scores[12, 1] = 1, 1.5
    box = box_of(heat_of(scores.ravel()))
    assert np.multiply([box.left, box.top, box.right, box.bottom], 14) == pytest.approx(
        [7, 2, 11, 5]
    )
    assert box_of(heat_of(np.zeros(196, np.float32))) == Box(right=1, bottom=1)


@pytest.mark.parametrize(
    ("picture", "aspect"),
    [
        (photograph("astronaut"), 0),
        (FRAMES[0].resize((320, 180)), 0),
        (FRAMES[1].crop((100, 50, 250, 200)), 1),
        (photograph("astronaut").resize((900, 300)), 3),
        (OURS, 2),
        (Image.alpha_composite(Image.new("RGBA", OURS.size, "white"), OURS), 2),
        (Image.new("RGBA", (600, 600)), 1),
        (Image.new("1", (5000, 1)), 5000),
    ],
)
def test_a_crop_is_told_by_its_look_and_loses_its_margins(picture, aspect):
    crop = read_crop(file_of(picture), if_it_looks_so=True)
    assert (crop.aspect if crop else 0) == pytest.approx(aspect, rel=0.03)
    crop = read_crop(file_of(picture), if_it_looks_so=False)
    assert [crop.staged(n)[1].sum() for n in range(STAGINGS)] == pytest.approx([1] * STAGINGS)


def test_a_bank_reaches_shots_whose_video_is_gone(folder, tmp_path, in_redis, capsys, monkeypatch):
    assert main(["backup", str(tmp_path / "copy"), f"--data={folder}"]) == 0
    monkeypatch.setenv("SHOTSIFT_REDIS", in_redis.redis)
    monkeypatch.setenv("SHOTSIFT_NAMESPACE", in_redis.namespace)
    assert main(["restore", str(tmp_path / "copy")]) == 0
    bank = next(bank for bank in built_in_banks() if bank.name == "people")

    def scores():
        with open_index(in_redis) as index:
            records = records_of(index.snapshot())
        return [r.layers.get(bank_key(bank)) for r in records if r.shot.shot_id != "old"]

    def store_once(indexer, messages, store=Indexer.store):
        store(indexer, messages)
        if any(message.scores for message in messages):
            raise SystemExit

    exact = scores()
    assert main(["banks", "remove", bank.name]) == 0
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("shotsift.banks.backfill._SHOTS_AT_ONCE", 3)
        patch.setattr(Indexer, "store", store_once)
        main(["banks", "apply", bank.name])
    assert 0 < sum(some is not None for some in scores()) < len(FRAMES)
    assert main(["banks", "apply", bank.name]) == 0
    notes = capsys.readouterr().err
    assert "from stored codes" in notes and "1 shots lack this bank" in notes
    error = np.subtract(scores(), exact)
    assert abs(error.mean()) < 0.002 and error.std() < 0.004
