"""Layers of text and of further vectors, which may come after their shots."""

import pytest
from filling import command, file_of, flip, snapshot_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, seal, search
from test_alerts import CATS, found, room  # noqa: F401 (a fixture)

from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.indexer.merging import merge
from shotsift.indexer.repair import lacking_shots
from shotsift.indexer.service import Indexer
from shotsift.v1.pipeline_pb2 import ShotScores, Vectors
from shotsift.v1.query_pb2 import GetAirtimeRequest
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Caption, Word

BANK = bank("things", "dog")


def text_for(number, words, kind=TEXT_KIND_SPEECH, **source):
    """A message that has only text, in which each word has its time."""
    times = {"start_seconds": number - 1, "end_seconds": number}
    timed = [Word(text=word, **times) for word in words.split()]
    whole = scored(number, **source)
    whole.shot.text_kinds.append(kind)
    if words:
        whole.shot.captions.add(text=words, kind=kind, words=timed, **times)
    return ShotScores(source=whole.source, shot=whole.shot, thumbnail=whole.thumbnail)


def ids(index, query):
    return sorted(hit.shot_id for hit in search(index, query, min_confidence=0.5).hits)


@pytest.fixture
def index(settings):
    """Shots 1 and 3 show a dog. None has text."""
    with open_index(settings, create=True) as index:
        Indexer(index).register(registration(BANK))
        Indexer(index).store([scored(n, (BANK, [9 if n % 2 else -9])) for n in range(1, 5)])
        seal(index)
        yield index


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["", "a", "b", "a b", "b a"]), min_size=2, max_size=7), st.data())
def test_speech_is_found_in_whatever_order_and_files_it_came(said, data):
    shots = [scored(n, (BANK, [n])) for n in range(1, len(said) + 1)]
    texts = [text_for(n, words) for n, words in enumerate(said, 1)]
    phrase = data.draw(st.lists(st.sampled_from("ab"), min_size=1, max_size=4))
    heard = [(word, f"a{n}") for n, words in enumerate(said, 1) for word in words.split()]
    runs = (heard[at : at + len(phrase)] for at in range(len(heard)))
    expected = sorted({shot for run in runs if [w for w, _ in run] == phrase for _, shot in run})
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=data.draw(st.sampled_from([1, 3, 99])))
        indexer.register(registration(BANK))
        for message in data.draw(st.permutations([*shots, *texts, *texts[:2]])):
            indexer.store([message])
        for _ in range(2):
            assert ids(index, f'said:"{" ".join(phrase)}"') == expected
            hits = engine(index).search(search_request("dog")).hits[::-1]
            assert [[*hit.extracted.lines] for hit in hits] == [
                [*text.shot.captions] for text in texts
            ]
            Indexer(index, segment_shots=99).compact()


def test_absent_text_is_unknown(index):
    Indexer(index).store([text_for(1, "good dog"), text_for(2, "")])
    assert ids(index, "said:dog") == ["a1"]
    assert ids(index, "not said:dog") == ["a2"]
    assert ids(index, "dog and not said:cat") == []  # It may be said a few seconds later.
    assert ids(index, "not (dog or said:cat)") == ["a2"]
    for query, covered in ("said:dog", 2), ("dog or said:cat", 4), ("not (dog and said:cat)", 4):
        results = search(index, query, min_confidence=0.5)
        assert results.shots_covered == covered
        assert [note[:29] for note in results.notes] == ["2 of 4 shots have no captions"]
        (row,) = engine(index).airtime(GetAirtimeRequest(search=search_request(query))).rows
        assert (row.matched_seconds, row.indexed_seconds) == (len(results.hits), covered)
    assert [hit.shot_id for hit in results.hits if hit.shot_number > 2] == ["a4"]


def test_a_sequence_needs_text_only_in_the_step_that_asks_for_it(index):
    Indexer(index).store([text_for(2, "hello")])
    results = search(index, "dog then said:hello")
    assert ([hit.shot_id for hit in results.hits], results.shots_covered) == (["a1"], 4)


def test_a_late_layer_in_the_tail_hides_no_loss(settings, index):
    Indexer(index).store([text_for(number, "hello") for number in range(1, 5)])
    flip(settings.data / file_of(settings, "things"))
    assert command(settings, "verify", "--repair") == 0
    assert lacking_shots(snapshot_of(settings), "a") == 4


def test_each_kind_of_text_is_a_layer_of_its_own(index):
    Indexer(index).store([text_for(1, "spoken"), text_for(1, "written", TEXT_KIND_SCREEN)])
    seal(index)
    Indexer(index).store([scored(1, captions=[Caption(text="shown")]), text_for(1, "again")])
    assert ids(index, "said:spoken and said:shown") == ["a1"]
    assert ids(index, "said:written or said:again") == []
    (hit,) = search(index, "said:shown").hits
    assert [caption.text for caption in hit.captions] == ["shown"]
    assert [line.text for line in (*hit.speech, *hit.screen_text)] == ["spoken", "written"]


def test_a_word_is_kept_when_the_next_caption_begins_like_it():
    with scratch_index() as index:
        texts = enumerate(["No.", "Nobody was hurt."], 1)
        said = [(n, Caption(text=text, start_seconds=n - 1, end_seconds=n)) for n, text in texts]
        Indexer(index).store([scored(n, captions=[caption]) for n, caption in said])
        assert (ids(index, "said:no"), ids(index, "said:nobody")) == (["a1"], ["a2"])
        assert ids(index, 'said:"no nobody"') == ["a1", "a2"]


@pytest.mark.parametrize("segment_shots", [1, 2, 99])
def test_a_half_typed_word_does_not_stand_for_the_whole_one(segment_shots):
    with scratch_index() as index:
        for n, text in enumerate(
            ["rose to", "rose today rate", "rose today rates a e", "rose today rates a été"], 1
        ):
            said = Caption(text=text, track="CC1", start_seconds=n - 1, end_seconds=n)
            Indexer(index, segment_shots=segment_shots).store([scored(n, captions=[said])])
        assert (
            ids(index, 'said:"to rates"')
            == ids(index, 'said:"to rate"')
            == ids(index, 'said:"e rose"')
            == []
        )
        assert ids(index, 'said:"today rates a ete"') == ["a2", "a3", "a4"]
        assert (ids(index, "said:to"), ids(index, "said:rates")) == (["a1"], ["a3", "a4"])


def test_late_text_alerts_and_holds_up_no_picture(room):  # noqa: F811
    room.save("Words", 'said:"interest rates"')
    room.save("Either", "cat or said:cat")
    room.air(1, 9, source="mute")
    for number in range(1, 5):
        room.air(number, -9, late_text=[0])
    assert found(room.alerts()) == [("Either", "mute1")]
    assert not room.query_service.alerts.progress().waiting
    for number, words in enumerate(["interest", "rates", "", ""], 1):
        room.indexer.store([text_for(number, words)])
        room.check()
    assert found(room.alerts()[1:]) == [("Words", "a1"), ("Words", "a2")]
    assert not room.query_service.alerts.progress().waiting


def test_further_vectors_outlast_seals_merges_and_damage(settings, index, tmp_path):
    def stored():
        snapshot = snapshot_of(settings)
        places = (snapshot.locate(("a", number)) for number in range(1, 6))
        values = (segment.message("vectors/patches", row) for segment, row in places)
        return [value and [*Vectors.FromString(bytes(value)).frames] for value in values]

    expected = [None, [b"ab", b"cd"], None, [b"ef"], [b"gh"]]
    for number, frames in filter(all, enumerate(expected, 1)):
        message = scored(number)
        message.vectors["patches"].frames.extend(frames)
        Indexer(index).store([message])
    assert stored() == expected
    seal(index)
    assert command(settings, "backup", tmp_path / "backup") == 0
    Indexer(index).compact()
    assert stored() == expected
    flip(settings.data / file_of(settings, "vectors/"))
    assert command(settings, "verify", "--repair") == 0
    assert stored() == expected and not snapshot_of(settings).salvaged

    message.vectors["a@b"].frames.append(b"ab")
    with pytest.raises(BadInputError, match="needs a name"):
        Indexer(index).store([message])


@settings(max_examples=25)
@given(st.lists(st.integers(0, 10), min_size=2, max_size=6), st.data())
def test_frames_are_counted_whenever_they_came_and_without_opening_their_files(counts, data):
    """A shot of 0 frames has only its text so far."""
    shots = [*enumerate(counts, 1)]
    texts = [text_for(n, "hello") for n, _ in shots]
    pictures = [scored(n, (BANK, [n]), embedding=[[1, 2, 3]] * some) for n, some in shots if some]

    def check():
        snapshot = index.snapshot()
        sealed = snapshot.sealed.segments.values()
        with pytest.MonkeyPatch.context() as patch:
            for layer in (layer for segment in sealed for layer in segment.embeddings):
                patch.setattr(layer, "arrays", {})
            places = (snapshot.locate(("a", n)) for n, _ in shots)
            assert [segment.frame_counts[row] for segment, row in places] == counts

    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=data.draw(st.sampled_from([1, 3, 99])))
        indexer.register(registration(BANK))
        for message in data.draw(st.permutations([*texts, *pictures])):
            indexer.store([message])
        check()
        seal(index)
        check()
        snapshot = index.snapshot()
        assert merge(index, snapshot, sorted(snapshot.sealed.segments))
        check()
        (merged,) = index.snapshot().segments
        assert merged.table.frame_counts.tolist() == counts
