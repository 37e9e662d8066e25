import io
from itertools import pairwise

import numpy as np
import pytest
from lettering import excerpt, lettered, scenery, with_ticker
from PIL import Image

from shotsift.core.errors import BadInputError
from shotsift.extractor.screen_text import ScreenReader
from shotsift.index.lines import ShotText, whole_lines
from shotsift.index.words import words_of
from shotsift.models import text_reader
from shotsift.models.text_reader import TextReader
from shotsift.models.text_reader_int8 import in_int8
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Source

NAME = "Maria Keller, Minister of Trade"
NEWS = "Storm closes all ports while Bill Miller says he will resign after 11 years"


@pytest.fixture(scope="module")
def read():
    return ScreenReader(1)


@pytest.fixture
def readings(monkeypatch):
    """Gathers the box of every line that the recogniser is given."""
    boxes, recognise = [], TextReader.recognise
    monkeypatch.setattr(
        TextReader, "recognise", lambda *given: boxes.append(given[2]) or recognise(*given)
    )
    return boxes


def spans(captions):
    return [(caption.text, caption.start_seconds, caption.end_seconds) for caption in captions]


def indexed_words(shots):
    texts = (ShotText(Source(), 0, c[0].start_seconds, c[0].end_seconds, c) for c in shots)
    return [word for line in whole_lines(texts) for word in words_of(line.caption.text)]


def test_the_models_read_rows_in_order_and_slanted_text():
    reader, picture = TextReader(), scenery(size=(640, 160))
    for text, at in [("Second row", (30, 100)), ("Right 42", (400, 28)), ("Left", (30, 32))]:
        picture = lettered(picture, text, at)
    assert [line.text for line in reader.read(picture)] == ["Left", "Right 42", "Second row"]
    slanted = Image.fromarray(lettered(scenery(size=(640, 160)), NAME, (160, 70))).rotate(12)
    assert [line.text for line in reader.read(np.asarray(slanted))] == [NAME]


def test_the_recogniser_in_8_bits_agrees_with_fp32(read):
    exact = text_reader._session(model := text_reader._model("rec"), 1)
    assert len(in_int8(model)) < 0.4 * len(model)
    # Flat white has the largest codes, so sums overflow there if they can.
    for background in scenery(size=(320, 48)), np.full((48, 320, 3), 255, np.uint8):
        line = lettered(background, "Maria Keller, 11", (8, 6), size=30)
        found, wanted = (
            text_reader._run(session, line, 320, 48)
            for session in (read._reader._recogniser, exact)
        )
        assert np.abs(found - wanted).sum(axis=1).mean() < 0.04


def test_a_name_over_a_cut_is_read_once_and_has_its_span_and_place(read, readings):
    def draw(seconds):
        picture = scenery(int(seconds >= 3.5), drift=int(40 * seconds))
        return lettered(picture, NAME, plate=None) if 1 <= seconds < 5 else picture

    made = excerpt(draw, 0, 3.5, 7)
    first, second = shots = read(made)
    assert (spans(first), spans(second)) == ([(NAME, 1, 3.5)], [(NAME, 3.5, 5.5)])
    assert sum(box.width > 200 for box in readings) == 1
    assert indexed_words(shots) == words_of(NAME)
    line = first[0]
    assert (line.kind, line.track, list(line.words)) == (TEXT_KIND_SCREEN, "screen", [])
    place = [line.place.left, line.place.top, line.place.right, line.place.bottom]
    assert place == pytest.approx([0.06, 0.72, 0.54, 0.8], abs=0.03)
    assert read(made) == shots


def test_text_stays_in_its_shot_and_a_small_change_is_a_new_line(read):
    def draw(seconds):
        picture = lettered(scenery(), f"Home {3 if seconds < 3 else 8}", (40, 30))
        return lettered(picture, f"Talks with {'Iran' if seconds < 3 else 'Iraq'} go on")

    first, second = read(excerpt(draw, 0, 3, 5))
    assert spans(first) == [("Home 3", 0, 3), ("Talks with Iran go on", 0, 3)]
    assert spans(second) == [("Home 8", 3, 5), ("Talks with Iraq go on", 3, 5)]


@pytest.mark.parametrize("cuts", [(0, 13), (0, 3.01, 6, 13)])
def test_a_ticker_becomes_whole_text_also_between_other_sources(read, readings, cuts):
    def draw(seconds):
        return with_ticker(scenery(), NEWS, seconds, label="LATEST")

    shots = []
    for start, end in pairwise(cuts):
        shots += read(excerpt(draw, start, end))
        assert read(excerpt(lambda _: scenery(size=(64, 36)), start, end, source="other")) == [[]]
    assert indexed_words(shots) == ["latest", *words_of(NEWS)]
    assert sum(box.width for box in readings) < 4 * 640


def test_a_ticker_is_found_again_without_the_last_excerpt(read):
    [lines] = read(excerpt(lambda seconds: with_ticker(scenery(), NEWS, seconds), 5, 9))
    assert [line.text for line in lines] == [NEWS]


def test_a_clock_is_left_out_but_the_score_beside_it_is_kept(read):
    def draw(seconds):
        return lettered(scenery(), f"HULL {int(seconds > 5)}-0 YORK  45:{10 + int(seconds)}")

    [lines] = read(excerpt(draw, 0, 9))
    assert spans(lines[2:]) == [("HULL 0-0 YORK", 2, 6), ("HULL 1-0 YORK", 6, 9)]


def test_a_line_that_is_typed_is_stored_once(read):
    [lines] = read(excerpt(lambda at: lettered(scenery(), NAME[: 9 + 11 * int(at)]), 0, 4))
    assert spans(lines) == [(NAME, 0, 4)]


def test_a_title_that_drifts_as_it_is_typed_is_no_ticker(read):
    def draw(seconds):
        title = "Harbour Lights"[: 4 if seconds < 1 else None]
        return lettered(np.zeros((180, 640, 3), np.uint8), title, (200 - int(11 * seconds), 80))

    [lines] = read(excerpt(draw, 0, 4))
    assert spans(lines) == [("Harbour Lights", 0, 4)]


def test_a_wrapped_headline_stays_together_and_lines_are_capped(read, monkeypatch):
    picture = lettered(scenery(), "Weather", (480, 112), size=14)
    picture = lettered(picture, "Floods close the", (40, 100))
    made = excerpt(lambda _: lettered(picture, "northern railway", (40, 132)), 0, 1)
    texts = ["Floods close the", "northern railway", "Weather"]
    assert [line.text for line in read(made)[0]] == texts
    monkeypatch.setattr("shotsift.extractor.screen_text.MAX_SCREEN_LINES_PER_SHOT", 2)
    assert [line.text for line in read(made)[0]] == texts[:2]


def test_screens_of_any_size_give_lines_inside_their_shots(read):
    random = np.random.default_rng(0)
    page = lettered(lettered(scenery(size=(200, 90)), "Gate 12", (20, 10)), "Oslo", (90, 50))
    count = 0
    for size in [(1, 1), (3, 90), (200, 2), (200, 90), (130, 45)]:

        def draw(seconds, size=size):
            moved = np.roll(page, random.integers(-40, 40, 2) * random.integers(2), (0, 1))
            return moved[: size[1] + (seconds > 3), : size[0]]

        cuts = [0, *np.sort(random.uniform(0, 4, 2)).tolist(), 4]
        for at, lines in enumerate(read(excerpt(draw, *cuts))):
            for line in lines:
                assert cuts[at] <= line.start_seconds < line.end_seconds <= cuts[at + 1]
                assert 0 <= line.place.left < line.place.right <= 1
                assert 0 <= line.place.top < line.place.bottom <= 1
                count += 1
    assert count > 3


def test_a_damaged_or_huge_screen_is_refused(read):
    made, huge = excerpt(lambda _: scenery(), 0, 1), io.BytesIO()
    Image.new("L", (3000, 3000)).save(huge, "JPEG")
    whole = made.screens[0].jpeg
    for jpeg, cause in [(b"", "JPEG"), (whole[:2000], "JPEG"), (huge.getvalue(), "3000 x 3000")]:
        made.screens[0].jpeg = jpeg
        with pytest.raises(BadInputError, match=cause):
            read(made)
