"""Screen text, and the sentences that hits quote."""

import pytest
from scores import scratch_index
from worded import answer, line, marked, numbers, shot, speech, store

from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Caption


@pytest.fixture(scope="module", params=[2, 99])
def index(request):
    said = {
        1: [speech("Good evening. Mr. Müller", 0)],
        2: [speech("says the U.S. budget", 1)],
        3: [speech("deficit will grow. Rain", 2)],
        4: [speech("is coming.", 3)],
        20: [speech("總統 談 預算。 下雨", 19, joint="")],
    }
    shown = {
        1: [line("Angela Merkel", 0.7), line("German Chancellor", 0.76), line("LIVE", 0.9)],
        2: [line("Storm", 0.1, span=(1, 1.5)), line("warning", 0.16, span=(1.5, 2))],
        3: [line("BREAKINGNEWS", 0.1, span=(2, 3)), line("Berl in 2 1", 0.16, 0.6, (2, 3))],
        4: [line("臺灣总统", 0.1, span=(3, 4))],
    }
    with scratch_index() as index:
        store(
            index,
            *(shot(n, podium=9 if n in (7, 9) else -9) for n in range(1, 21)),
            [shot(n, *said.get(n, ()), kinds=[TEXT_KIND_SPEECH]) for n in range(1, 3)],
            [shot(n, *said.get(n, ()), kinds=[TEXT_KIND_SPEECH]) for n in range(3, 21)],
            [shot(n, *shown.get(n, ()), kinds=[TEXT_KIND_SCREEN]) for n in range(1, 21)],
            segment_shots=request.param,
        )
        yield index


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('text:"merkel german"', [1]),
        ('text:"chancellor live"', []),
        ('text:"live storm" or text:"storm warning" or text:"breakingnews berl"', []),
        ('text:"breaking news" and text:berlin', [3]),
        ("text:21 or text:budget or said:merkel", []),
        ("text:台湾總統", [4]),
        ("a podium with text:storm", [2]),
        ('text:"chancellor angela"~2 and text:chanc* and text:Merkle~', [1]),
    ],
)
def test_a_phrase_on_screen_goes_on_only_in_its_block(index, query, found):
    assert numbers(index, query) == found


@pytest.mark.parametrize(
    ("query", "quotes"),
    [
        ('said:"us budget deficit"', ["Mr. Müller says the [U.S. budget deficit] will grow."]),
        ("said:muller and said:good", ["[Good] evening.", "Mr. [Müller] says the U.S. budget"]),
        ("said:says and said:budg*", ["Mr. Müller [says] the U.S. [budget] deficit will grow."]),
        ('said:"grow rain"', ["Mr. Müller says the U.S. budget deficit will [grow. Rain] is c"]),
        ("said:预算", ["總統談[預算]。"]),
        ("text:merkel and not said:snow", ["Angela [Merkel] German Chancellor"]),
        ('text:"breaking news"', ["[BREAKINGNEWS]"]),
    ],
)
def test_a_hit_quotes_the_whole_sentence(index, query, quotes):
    hits = answer(index, query).hits
    assert hits
    for hit in hits:
        assert [text[: len(own)] for text, own in zip(marked(hit), quotes, strict=True)] == quotes


def test_a_quote_says_when_and_on_which_track(index):
    (near,) = answer(index, "podium and said:deficit", min_confidence=0.5).hits
    (quote,) = near.quotes
    assert (near.shot_number, quote.start_seconds, quote.marked_seconds) == (7, 0.5, 2)
    assert (quote.track, quote.kind) == ("speech", TEXT_KIND_SPEECH)
    (chain,) = answer(index, "text:storm then said:coming").hits
    assert [marked(chain), marked(chain.following[0])] == [["[Storm]"], ["Rain is [coming]."]]


def test_a_caption_over_cuts_is_quoted_once_and_a_long_one_is_cut():
    with scratch_index() as index:
        texts = [
            "Rates\nrose",
            "Rates\nrose",
            "again.",
            "On " + "on and " * 90 + "stop " + "on " * 90,
        ]
        captions = (
            Caption(text=t, start_seconds=n, end_seconds=n + 1) for n, t in enumerate(texts)
        )
        store(index, *(shot(n, caption) for n, caption in enumerate(captions, 1)))
        assert [marked(hit) for hit in answer(index, "said:rose").hits] == [
            ["Rates [rose] again."]
        ] * 2
        (text,) = marked(answer(index, "said:stop").hits[0])
        assert 250 < len(text) < 310 and set(text.split()) == {"on", "and", "[stop]"}
