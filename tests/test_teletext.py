"""Teletext subtitles, from transport streams made to EN 300 472."""

import random

import pytest
from airing import on_air
from clips import hits
from deployment import eventually
from hypothesis import given
from hypothesis import strategies as st
from subtitling import (
    hamming24,
    header,
    line,
    odd,
    page,
    read,
    row,
    teletext,
    teletext_descriptor,
    triplets,
    with_stream,
    written,
)

from shotsift.core.channels import Channel
from shotsift.media.captions.teletext_page import triplet
from shotsift.media.timeline import WRAP_SECONDS

ENGLISH = teletext_descriptor(eng=0x888)
SCRIPT = {2.5: page("The harbour", "opens"), 3.5: page(), 4.5: page("No."), 5: page("Nobody")}
SHOWN = [
    (2.5, 3.5, "eng.888", "The harbour opens"),
    (4.5, 5, "eng.888", "No."),
    (5, 6, "eng.888", "Nobody"),
]


@pytest.fixture
def reading(tmp_path):
    def reading(events, descriptors=ENGLISH, **options):
        return read(written(tmp_path / "a.ts", with_stream(descriptors, events, **options)))

    return reading


@pytest.mark.parametrize("clock", [100.0, round(WRAP_SECONDS) - 4.0])
def test_pages_have_their_times_and_are_known_from_the_first_word(reading, clock):
    found = reading({0.5: page()} | SCRIPT, clock=clock)
    assert (found.captions, found.known, found.warnings) == (SHOWN, [False, True, True], [])


def test_times_on_a_clock_of_their_own_give_way_to_the_place_in_the_stream(reading):
    found = reading(SCRIPT, skew=5000)
    assert found.texts == [text for *_, text in SHOWN]
    assert [start for start, *_ in found.captions] == pytest.approx([2.5, 4.5, 5], abs=0.15)


def test_a_page_that_only_clears_says_nothing(reading):
    assert reading({1: page(), 3: page()}).known == [False] * 3


def test_each_named_or_flagged_page_is_a_track(reading):
    events = {
        1: page("named", subtitle=False),
        2: page("Gr}~e", number=0x150, option=1),
        3: page("flagged", number=0x777),
        4: page("the news index", number=0x100, subtitle=False),
    }
    found = reading(events, teletext_descriptor(eng=0x888, deu=0x150))
    assert [caption[2:] for caption in found.captions] == [
        ("eng.888", "named"),
        ("deu.150", "Grüße"),
        ("und.777", "flagged"),
    ]


@pytest.mark.parametrize(
    ("language", "option", "sent", "text"),
    [
        ("eng", 0, "#5 _1", "£5 #1"),
        ("swe", 2, "bl}b{r |", "blåbär ö"),
        ("ita", 3, "pi` cos~", "più così"),
        ("fra", 4, "d#j@ re~u", "déjà reçu"),
        ("spa", 5, "se|or d]a", "señor día"),
        ("ces", 6, "p_^li~", "příliš"),
        ("pol", 0, "dzie$ ma}y", "dzień mały"),
        ("tur", 6, "da$ `[", "dağ ıŞ"),
        ("ron", 7, "`ar}", "țară"),
        ("srp", 5, "no{", "noć"),
        ("srp", 0, "Dobar", "Добар"),
        ("rus", 4, "Skoro [torm", "Скоро Шторм"),
        ("ukr", 5, "Ki&w", "Київ"),
        ("ell", 7, "Jakgl]qa", "Καλημέρα"),
        ("heb", 5, "12 melz", "תלום 12"),
    ],
)
def test_national_characters(reading, language, option, sent, text):
    found = reading({1: page(sent, option=option)}, teletext_descriptor(**{language: 0x888}))
    assert found.texts == [text]


def test_arabic_is_named_and_left_unknown(reading):
    found = reading(
        {1: page("abc", option=7), 2: page("d", option=7)}, teletext_descriptor(ara=0x888)
    )
    assert (found.captions, found.known) == ([], [False] * 3)
    assert ["ara.888 is not read" in warning for warning in found.warnings] == [True]


@pytest.mark.parametrize("packet", [28, 29])
def test_a_broadcast_names_its_own_character_sets(reading, packet):
    # Russian first, and English after the switch.
    sets = triplets(packet, 0b0100_100 << 7, 0)
    events = {1: teletext(header(0x888, option=4), sets, row(20, "Da\x1bBBC"), header(0x8FF))}
    assert reading(events).texts == ["Да BBC"]


def test_enhancement_packets_place_accents_and_symbols(reading):
    def put(address, mode, data=0):
        return address | mode << 6 | data << 11

    placed = [put(40 + 20, 4), put(2, 0x0F, 0x55), put(4, 0x12, ord("E")), put(10, 0x1F, ord("c"))]
    ended = [put(63, 0x1F), put(5, 0x10, ord("x"))]
    lines = header(0x888), triplets(26, *placed, *ended), row(20, "# Etat, caj"), row(22, "# E")
    assert reading({1: teletext(*lines)}).texts == ["♪ État, čaj £ E"]


def test_only_boxed_letters_show(reading):
    hidden = line(18, odd(b"\x0d\x0b\x0bred\x01wine\x11\x7f\x35\x0a\x0aoutside".ljust(40)))
    under_double_height = row(19, "hidden")
    assert reading({1: teletext(header(0x888), hidden, under_double_height)}).texts == ["red wine"]


def test_a_page_may_span_packets_and_other_magazines(reading):
    events = {
        1: teletext(header(0x888), row(20, "one"), header(0x100, subtitle=False)),
        1.1: teletext(row(20, "news", magazine=1), row(22, "two")),
        # The same again, which is no new caption.
        2: teletext(header(0x888)),
        2.1: teletext(row(20, "one"), row(22, "two")),
        3: teletext(header(0x888, serial=True), header(0x100, serial=True), row(20, "stray")),
    }
    assert reading(events).captions == [(1.1, 3, "eng.888", "one two")]


def test_live_subtitles_are_stored_once_as_they_grow_and_scroll(reading):
    events = {
        1: page("the bank"),
        2: page("the bank raised"),
        3: teletext(header(0x888, erase=False), row(22, "rates")),
        4: page("rates again", "today"),
    }
    assert reading(events).texts == ["the bank raised", "rates again", "today"]


def test_a_notice_that_is_never_cleared_ends(reading):
    events = {seconds: page("No subtitles now") for seconds in range(1, 36, 5)}
    assert reading(events, shots=18).captions == [(1, 31, "eng.888", "No subtitles now")]


def test_a_track_added_later_is_named(reading):
    found = reading({23: page("late")}, shots=12, from_frame=200)
    assert ["PID 512 is not read: it was added" in warning for warning in found.warnings] == [True]
    assert not any(found.known)


@given(st.integers(0, 2**18 - 1), st.sets(st.integers(0, 23), max_size=2))
def test_hamming_corrects_one_bit_and_notices_two(value, flips):
    sent = int.from_bytes(hamming24(value), "little") ^ sum(1 << bit for bit in flips)
    assert triplet(sent.to_bytes(3, "little")) == (value if len(flips) < 2 else None)


def test_noise_does_not_spoil_the_next_page(reading):
    rng = random.Random(0)
    noise = {
        n / 10: teletext(
            header(0x888), *(line(rng.randrange(32), rng.randbytes(40)) for _ in range(30))
        )
        + rng.randbytes(n)
        for n in range(40)
    }
    assert reading(noise | {5: page("CLEAR")}).texts[-1] == "CLEAR"


def test_a_feed_has_its_teletext_searched(settings, web):
    web.routes["/live.ts"] = lambda: iter([with_stream(ENGLISH, SCRIPT)])
    with on_air(settings, Channel("one", f"{web.url}/live.ts")):
        eventually(lambda: len(hits(settings)) >= 3, 30)
    assert hits(settings, 'said:"harbour opens"')[0].start == 2
