"""Each kind of match beside a plain reading of the transcript, over random cuts and segments."""

from collections import Counter
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import engine, scratch_index
from worded import answer, marked, numbers, shot, speech, store, utterance

from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import GetAirtimeRequest
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Word

FEW = settings(max_examples=25, derandomize=True)
NOON = 1_772_625_600


@st.composite
def programmes(draw, vocabulary):
    """Gives words that last a second, with a None for each second of a pause, and shots' spans."""
    parts = draw(
        st.lists(st.sampled_from([*vocabulary, *vocabulary, 1, 3, 11]), min_size=4, max_size=20)
    )
    words = [word for part in parts for word in ([part] if part in vocabulary else [None] * part)]
    lengths = draw(st.lists(st.integers(1, 6), min_size=len(words), max_size=len(words)))
    cuts = [0, *(at for at in accumulate(lengths) if at < len(words)), len(words)]
    return words, [*pairwise(cuts)]


def store_programme(index, data, words, spans, unheard=()):
    """As a feed that starts a second source somewhere. Speech comes late, and in any order."""
    split, pictures, texts = data.draw(st.integers(1, len(spans))), [], []
    for at, (start, end) in enumerate(spans):
        zero, last = (0, spans[split - 1][1]) if at < split else (spans[split][0], len(words))
        facts = {"source": f"s{zero}-", "address": "udp://feed", "duration_seconds": last - zero}
        facts |= {"aired_at": {"seconds": NOON + zero}, "span": (start - zero, end - zero)}
        number = at + 1 - split * (at >= split)
        own = [
            Word(text=words[n], start_seconds=n - zero, end_seconds=n + 1 - zero)
            for n in range(start, end)
            if words[n]
        ]
        pictures.append(shot(number, podium=9, **facts))
        if at not in unheard:
            texts.append(shot(number, *[utterance(own)] if own else [], kinds=[1], **facts))
    messages = data.draw(st.just(pictures + texts) | st.permutations(pictures + texts))
    size = data.draw(st.sampled_from([2, 4, 99]))
    store(
        index,
        *(messages[at : at + size] for at in range(0, len(messages), size)),
        segment_shots=size,
    )


def hits_by_start(index, query):
    return {hit.aired_at.seconds - NOON: hit for hit in answer(index, query).hits}


def windows(words, width):
    """Yields the seconds of each `width` words in a row, or fewer before a long pause."""
    said = [at for at, word in enumerate(words) if word]
    for first in range(len(said)):
        own = said[first : first + width]
        yield own[: next((n + 1 for n, (a, b) in enumerate(pairwise(own)) if b - a > 11), width)]


def check(index, query, spans, seconds):
    hits = hits_by_start(index, query)
    assert sorted(hits) == [a for a, b in spans if any(a <= at < b for at in seconds)]
    assert all(hit.quotes and all(quote.marks for quote in hit.quotes) for hit in hits.values())


@FEW
@given(programmes(["tax", "taxes", "cut", "cuts"]), st.data())
def test_prefixes_and_near_words(programme, data):
    words, spans = programme
    sought = data.draw(st.lists(st.sampled_from(["tax", "cut", "cuts"]), min_size=2, max_size=3))
    with scratch_index() as index:
        store_programme(index, data, words, spans)
        for phrase in ["ta*"], ["tax*", "cut"], ["cuts", "ta*", "cu*"], sought:
            fit = [
                own
                for own in windows(words, len(phrase))
                if len(own) == len(phrase)
                and all(
                    words[at] == w or (w[-1] == "*" and words[at].startswith(w[:-1]))
                    for at, w in zip(own, phrase, strict=True)
                )
            ]
            check(index, f'said:"{" ".join(phrase)}"', spans, [at for own in fit for at in own])
        for apart in 1, 3:
            every = windows(words, len(sought) + apart)
            fit = [own for own in every if Counter(words[at] for at in own) >= Counter(sought)]
            seconds = [at for own in fit for at in own if words[at] in sought]
            check(index, f'said:"{" ".join(sought)}"~{apart}', spans, seconds)


@FEW
@given(programmes(["olga", "olge", "petrov", "petrof", "pet", "rov", "olgapetrov"]), st.data())
def test_a_name_is_found_misspelled_split_and_joined(programme, data):
    words, spans = programme
    given_names, surnames = ["olga", "olge"], ["petrov", "petrof", "pet rov"]
    forms = {"olgapetrov", *(f"{a} {b}" for a in given_names for b in surnames)}
    with scratch_index() as index:
        store_programme(index, data, words, spans)
        every = (own for width in (1, 2, 3) for own in windows(words, width))
        fit = [own for own in every if " ".join(words[at] for at in own) in forms]
        check(index, 'said:"Olga Petrov"~', spans, [at for own in fit for at in own])
        sure = [
            at for at, hit in hits_by_start(index, 'said:"Olga Petrov"~').items() if hit.score == 1
        ]
        assert sorted(sure) == sorted(hits_by_start(index, 'said:"Olga Petrov"'))


@FEW
@given(programmes(["tax", "cut", "rise"]), st.sets(st.integers(0, 9), max_size=2), st.data())
def test_beside_a_picture_words_count_within_five_seconds(programme, unheard, data):
    words, spans = programme
    unknown = [at for n in unheard if n < len(spans) for at in range(*spans[n])]
    said = [at for at, word in enumerate(words) if word == "tax" and at not in unknown]

    def near(seconds):
        return {a: b - a for a, b in spans if any(a - 5 < at + 1 and at < b + 5 for at in seconds)}

    with scratch_index() as index:
        store_programme(index, data, words, spans, unheard)
        quiet = {a: b - a for a, b in spans if a not in near(said) | near(unknown)}
        for query, wanted in ("podium and said:tax", near(said)), ("podium not said:tax", quiet):
            hits = hits_by_start(index, query)
            assert hits.keys() == wanted.keys()
            assert all(bool(hit.quotes) == (wanted is not quiet) for hit in hits.values())
            rows = engine(index).airtime(GetAirtimeRequest(search=search_request(query))).rows
            assert sum(row.matched_seconds for row in rows) == sum(wanted.values())
        check(index, "said:tax", spans, said)


SAID = ["Zelensky", "Zelenskyy", "Selenski", "Zelen ski", "Zelda", "Tusk", "task", "Angela Markle"]


@pytest.fixture(scope="module")
def index():
    with scratch_index() as index:
        shots = (
            shot(n, speech(text, 20 * n), podium=n, span=(20 * n, 20 * n + 20))
            for n, text in enumerate([*SAID, "Angela Merkel"], 1)
        )
        store(index, *shots, shot(10, podium=-99, span=(200, 220), kinds=[TEXT_KIND_SPEECH]))
        yield index


def test_exact_names_come_first_and_near_ones_are_ruled_out_too(index):
    exact, *near = answer(index, "said:Zelensky~").hits
    assert (exact.shot_number, exact.confidence) == (1, 1)
    assert sorted(marked(hit)[0] for hit in near) == ["[Selenski]", "[Zelen ski]", "[Zelenskyy]"]
    assert all(0.5 < hit.confidence < 1 for hit in near)
    assert numbers(index, "not said:Zelensky~") == [5, 6, 7, 8, 9, 10]
    assert numbers(index, "said:Tusk~") == [6, 7]
    assert numbers(index, "said:Tusk~", min_confidence=0.5) == numbers(index, "said:Tusk~0") == [6]


@pytest.mark.parametrize("request_", ["Angela Merkel", "angela merkel", "Chancellor Angela Merkel"])
def test_a_plain_name_is_sought_in_text_first(index, request_):
    found = answer(index, request_)
    assert [hit.shot_number for hit in found.hits[:2]] == [9, 8] and len(found.hits) == 10
    assert any("screen text were searched" in note for note in found.notes)
    again = answer(index, found.interpretation)
    assert (again.interpretation, again.hits) == (found.interpretation, found.hits)


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ("George W. Bush", ["George Bush", "George W. Bush"]),
        ("Robert F. Kennedy", ["Robert F. Kennedy", "Robert Kennedy"]),
        ("Conan O'Brien", ["Conan O'Brien"]),
        ("Stephen Fry", ["Steven Fry"]),
        ("said:Qasimov~", ["Gasimoff"]),
    ],
)
def test_a_name_is_found_as_it_is_said(request_, said):
    with scratch_index() as index:
        texts = enumerate([*said, "George and Conan met Robert"], 1)
        shots = (shot(n, speech(t, 20 * n), podium=n, span=(20 * n, 20 * n + 20)) for n, t in texts)
        store(index, *shots)
        found = answer(index, request_)
        assert sorted(hit.quotes[0].text for hit in found.hits if hit.quotes) == said
        assert answer(index, found.interpretation).hits == found.hits


def test_one_word_is_not_two_words_near_each_other(index):
    assert numbers(index, 'said:"zel* zelda"~3') == []
    assert numbers(index, 'said:"zel* ski"~3') == [4]


def test_only_names_are_sought_in_text_and_only_where_there_is_some(index):
    assert answer(index, "Merkel at a podium").interpretation == (
        '((said:"Merkel"~ or text:"Merkel"~) and "a person at a podium") or "Merkel at a podium"'
    )
    for request in (
        "Red Car",
        "a red Ferrari",
        "a man in a jean jacket",
        "podium without Merkel",
        "Mann mit Hund",
        "musk ox",
        "victoria falls",
    ):
        reading = answer(index, request).interpretation
        assert "said:" not in reading and answer(index, reading).interpretation == reading
    with scratch_index() as mute:
        store(mute, shot(1, podium=1))
        assert answer(mute, "Angela Merkel").interpretation == '"Angela Merkel"'


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("said:a*", "at least two letters"),
        ("said:*tion", "no wildcards"),
        ("said:wom?n", "no wildcards"),
        ("said:inflat*~", "both"),
        ('said:"a b"~51', "at most 50"),
        ('said:"a b c d e f g"~', "up to 6 words"),
    ],
)
def test_a_pattern_past_a_limit_is_refused(index, query, cause):
    with pytest.raises(BadInputError, match=cause):
        answer(index, query)
