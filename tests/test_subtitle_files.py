"""Subtitle files beside a video, text tracks inside it, and those of HLS."""

import io
import math
import shutil
import time

import av
import numpy as np
import pytest
import xxhash
from av.stream import Disposition
from clips import hits, index_files
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from subtitling import mux, pictures, read, written

from shotsift.media.captions.encoding import decode
from shotsift.media.captions.formats import parse_subtitles
from shotsift.media.captions.sidecars import sidecars
from shotsift.media.identity import subtitles_hash

LINES = ["The harbour opens", "A storm is near", "Boats come home"]
TIMES = [(0.5, 1.5), (2.5, 3.5), (4.5, 5.5)]
VIDEO = (b"".join(pictures(clock=0)), "mpegts")


def srt(*lines):
    return "".join(
        f"{n + 1}\n00:00:0{2 * n},500 --> 00:00:0{2 * n + 1},500\n{line}\n\n"
        for n, line in enumerate(lines or LINES)
    )


def each(pattern):
    return "".join(pattern.format(*times, line) for times, line in zip(TIMES, LINES, strict=True))


def ttml(paragraphs, settings=""):
    return (
        '<?xml version="1.0" encoding="UTF-16"?>\n<tt xmlns="http://www.w3.org/ns/ttml" '
        f'xmlns:ttp="http://www.w3.org/ns/ttml#parameter" {settings}>'
        f"<body><div><div>{paragraphs}</div></div></body></tt>"
    )


VTT = "WEBVTT\n\n" + srt().replace(",", ".")
ASS = (
    "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\nFormat: Name\n\n[Events]\n"
    "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    + each("Dialogue: 0,0:00:0{}0,0:00:0{}0,Default,,0,0,0,,{{\\k20}}{}{{a note}}\n")
    + "Dialogue: 0,0:00:01.60,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 100 0{\\p0}\n"
    + "Comment: 0,0:00:01.60,0:00:02.00,Default,,0,0,0,,not shown\n"
)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return mux(tmp_path_factory.mktemp("film") / "film.mp4", VIDEO)


@pytest.fixture
def beside(tmp_path, film):
    def beside(name, content):
        written(tmp_path / name, content)
        return read(shutil.copy(film, tmp_path / "film.mp4"))

    return beside


def timed(found):
    return [((start, end), text) for start, end, _, text in found.captions]


THE_THREE = list(zip(TIMES, LINES, strict=True))
FORMS = {
    "no hours.srt": srt().replace("00:00:0", "00:0"),
    "dots and short fractions.srt": srt().replace(",500", ".5"),
    "no blank lines.srt": srt().replace("\n\n", "\n"),
    "no numbers.srt": each("00:00:0{} --> 00:00:0{}\n{}\n\n"),
    "double spaced.srt": srt().replace("\n", "\n\n"),
    "old mac.srt": srt().replace("\n", "\r"),
    "title and positions.srt": "My film\n\n" + srt().replace("1,500\n", "1,500 X1:1 X2:9\n"),
    "out of order.srt": "\n\n".join(reversed(srt().split("\n\n"))),
    "translated.srt": srt().replace(":", ": ").replace("-->", "->"),
    "webvtt.srt": VTT,
    "stray blocks.vtt": VTT.replace(
        "\n\n2", "\n\nstray\n\nNOTE at 00:01.000\n\nSTYLE\n::cue {}\n\n2"
    ),
    "mapped.vtt": VTT.replace("\n", "\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n", 1),
    "events.ass": ASS,
    "cut short.ass": ASS + "Dialogue: 0,0:00:05.60,0:0",
    "cleared.smi": "<SAMI><BODY>"
    + each("<SYNC Start={0}00><P>{2}<SYNC Start={1}00><P>&nbsp;").replace(".", ""),
    "clock.ttml": ttml(each('<p begin="00:00:0{}" end="00:00:0{}"><span>{}</span></p>')),
    "lengths.dfxp": ttml(each('<p begin="{0}s" dur="1000ms">\n  {2}\n</p>')),
    "ticks.ttml": ttml(each('<p><span begin="{}t" end="{}t">{}</span></p>'), 'ttp:tickRate="1"'),
    "frames.itt": ttml(
        each('<p begin="00:00:0{}" end="00:00:0{}">{}</p>').replace(".5", ":25"),
        'ttp:frameRate="50"',
    ),
    "microdvd.sub": each("{{{}}}{{{}}}{}\n").replace(".", ""),
    "own rate.sub": "{0}{0}100\n" + each("{{{}0}}{{{}0}}{}\n").replace(".", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_file(beside, form):
    found = beside("film." + form.split(".")[1], FORMS[form])
    assert (timed(found), found.known, found.warnings) == (THE_THREE, [True] * 3, [])


def test_sami_in_two_languages(beside):
    text = "<SYNC Start=500><P>a<P>b<SYNC Start=2000><P>c<SYNC Start=1000><P>d<SYNC Start=1500>"
    found = beside("film.smi", f"<sami><body>{text}</body></sami>")
    assert timed(found) == [((0.5, 2), "a b"), ((1, 1.5), "d"), ((2, 6), "c")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("one<br/>two <span>three</span>", "one\ntwo three"),
        ("Q&A&nbsp;&amp;lt; &#233;", "Q&A &lt; é"),
        ("<![CDATA[Q&A]]>", "Q&A"),
        ('<span ruby="base">港</span><span ruby="text">みなと</span>', "港"),
        ("&big;", "&big;"),
    ],
)
def test_ttml_text_in_each_fragment_of_a_segment(marked, text):
    document = '<!DOCTYPE tt [<!ENTITY big "no">]>' + ttml(f'<p begin="1s">{marked}</p>')
    assert [cue.text for cue in parse_subtitles(f"mdat{document}" * 2, "a").cues] == [text] * 2


def test_times_in_whole_seconds(beside):
    found = beside("film.srt", srt().replace("02,500 --> 00:00:03,500", "02 --> 00:00:03"))
    assert timed(found) == [THE_THREE[0], ((2, 3), LINES[1]), THE_THREE[2]]


def test_a_cue_with_broken_times_is_reported_and_the_rest_kept(beside):
    found = beside("film.srt", srt().replace("00:00:03,500", "soon"))
    assert found.texts == LINES[::2]
    assert found.warnings[0].endswith("whose times cannot be read: 1, the first at line 6")


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("Fish &amp; chips&nbsp;today", "Fish & chips today"),
        ("<v Ann>Boats <c.yellow>come</c><00:00:01.000> home", "Boats come home"),
        ('{\\an8}<font color="red"><I>one</I></font><br/>two\u200b', "one two"),
        ("<ruby>港<rt>みなと</rt></ruby>", "港"),
        ("<sighs> 1 < 2 {laughs} R&notes &lt;i&gt;", "<sighs> 1 < 2 {laughs} R&notes <i>"),
        ("It was in\n1984", "It was in 1984"),
        ("1984", "1984"),
        ("No!\nNo!", "No! No!"),
    ],
)
def test_markup_goes_and_text_stays(beside, marked, text):
    assert beside("film.srt", srt(marked, "and", marked)).texts == [text, "and", text]


@pytest.mark.parametrize(
    ("name", "encoding", "line"),
    [
        ("film.srt", "cp1252", "Buenos días, señor"),
        *(("film.srt", f"utf-{n}", "Buenos días ♪♪") for n in ("8", "16", "16-le", "16-be", "32")),
        ("film.ru.srt", "cp1251", "Скоро шторм"),
        ("film.Hungarian.srt", "cp1250", "Ő a győztes"),
        ("film.tr.sdh.srt", "cp1254", "Doğu güneşi"),
        ("film.ja.srt", "cp932", "嵐が近い"),
        ("film.ru.srt", "koi8_r", "Скоро будет шторм"),
        ("film.cs.srt", "iso8859_2", "Přišel, protože už nemůže čekat"),
    ],
)
def test_encodings(beside, name, encoding, line):
    found = beside(name, srt(LINES[0], line).encode(encoding))
    assert found.texts == [LINES[0], line]
    is_guess = encoding == "cp1252"
    assert ["is taken to be cp1252" in warning for warning in found.warnings] == [True] * is_guess


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1250", "Holnap erős szél lesz, a hajók a kikötőben maradnak"),
        ("cp1250", "Sutra će puhati jak vjetar, a čamci ostaju u luci"),
        ("cp1250", "Zítra přijde bouře a lodě zůstanou v přístavu"),
        ("cp1254", "Yar\u0131n f\u0131rt\u0131na bekleniyor, güneş doğmadan döneceğiz"),
    ],
)
def test_an_encoding_is_told_without_a_language(encoding, line):
    assert decode(srt(line).encode(encoding), []) == (srt(line), encoding)


@pytest.mark.parametrize(
    ("encoding", "stray"), [("utf-8", b"\x92"), ("utf-16", b"\n"), ("cp1252", b"\0\0")]
)
def test_a_stray_byte_does_not_change_the_encoding(encoding, stray):
    text = srt("Buenos días, señor", "¿Qué pasó?")
    assert decode(text.encode(encoding) + stray, [])[0].startswith(text)


@pytest.mark.parametrize("word", ["déjà vu", "naïve"])
def test_english_with_one_accent(word):
    text = srt(*LINES, word, "What do you think that they will do about it?")
    assert decode(text.encode("cp1252"), []) == (text, "cp1252")


def test_a_name_that_says_it_is_not_forced(beside):
    assert beside("film.en.non-forced.srt", srt()).known == [True] * 3


def test_the_hidden_twins_that_macos_makes_are_no_other_video(beside, tmp_path):
    written(tmp_path / "._film.mp4", "")
    assert beside("Subs/English.srt", srt()).texts == LINES


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"film.{tags}.srt"
            for tags in ("en.sdh", "en.hi", "sdh.en", "English", "pt_BR", "es-419")
        ),
        *("FILM.SRT", "film.mp4.srt", "film.English (SDH).srt"),
        *("Subs/film.srt", "subtitles/film/2_English.srt", "Subs/English.srt"),
    ],
)
def test_names(beside, name):
    found = beside(name, srt())
    assert (found.texts, found.known, found.warnings) == (LINES, [True] * 3, [])


@pytest.mark.parametrize("tags", ["en.forced", "Forced", "en.foreign"])
def test_forced_subtitles_do_not_stand_for_all_that_is_said(beside, tags):
    found = beside(f"film.{tags}.srt", srt())
    assert (found.texts, found.known) == (LINES, [False] * 3)
    assert "forced" in found.captions[0][2]


@pytest.mark.parametrize(
    ("other", "name"),
    [("film.two.mp4", "film.two.srt"), ("Film.mkv", "Film.srt"), ("b.mp4", "Subs/English.srt")],
)
def test_another_video_keeps_its_own(beside, tmp_path, other, name):
    written(tmp_path / other, "")
    found = beside(name, srt())
    assert (found.captions, found.warnings) == ([], [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("film.stl", "850STL25.01", "convert it"),
        ("film.part2.srt", srt(), "name it like film.en.srt"),
        ("film.vtt", "WEBVTT\n", "no words"),
        ("film.srt", "", "no words"),
        ("film.srt", "<html>Not found</html>", "no subtitle format"),
        ("film.ttml", FORMS["clock.ttml"][:-9], "XML cannot be read"),
        ("film.itt", FORMS["frames.itt"].replace('"50"', '"nan"'), "impossible"),
        ("film.srt", srt().replace("00:00:0", "10:00:0"), "past the video's end"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_not_read_is_named(beside, name, content, cause):
    found = beside(name, content)
    assert (found.captions, found.known) == ([], [False] * 3)
    assert [name in warning and cause in warning for warning in found.warnings] == [True]


def test_the_hash_is_of_the_files_that_are_read_in_order_of_name(tmp_path):
    for name in ("a.vtt", "a.en.srt", "a.stl", "a.idx", "a.sub", "a.part2.srt"):
        written(tmp_path / name, name)
    assert [path.name for path in sidecars(tmp_path / "a.mp4")] == ["a.en.srt", "a.vtt"]
    assert subtitles_hash(tmp_path / "a.mp4") == xxhash.xxh3_64_hexdigest(b"a.en.srta.vtt")


def test_times_that_follow_the_timecode(tmp_path):
    def stamp(streams):
        streams[0].metadata["timecode"] = "10:00:00:00"

    written(tmp_path / "a.srt", srt().replace("00:00:0", "10:00:0"))
    assert timed(read(mux(tmp_path / "a.mkv", VIDEO, prepare=stamp))) == THE_THREE


def test_a_timecode_that_the_video_lacks_is_not_taken_for_silence(tmp_path):
    written(tmp_path / "a.srt", srt().replace("00:00:0", "01:00:0"))
    found = read(written(tmp_path / "a.ts", VIDEO[0]))
    assert (found.known, len(found.warnings)) == ([False] * 3, 1)


def test_a_map_places_a_piece_cut_from_a_longer_stream(tmp_path):
    text = FORMS["mapped.vtt"].replace("00:00:0", "00:01:3").replace("L:00:01:3", "L:00:00:0")
    written(tmp_path / "a.vtt", text)
    assert timed(read(written(tmp_path / "a.ts", b"".join(pictures())))) == THE_THREE


def test_times_count_from_the_sound_if_the_picture_is_late(tmp_path):
    sound = io.BytesIO()
    with av.open(sound, "w", format="wav") as file:
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
        frame.sample_rate = 8000
        file.mux(file.add_stream("pcm_s16le", 8000, layout="mono").encode(frame))
    late = (b"".join(pictures(clock=2)), "mpegts")
    written(tmp_path / "a.srt", srt())
    found = read(mux(tmp_path / "a.mkv", late, (sound.getvalue(), "wav")))
    assert timed(found) == list(zip(TIMES, LINES[1:], strict=False))


def test_rolling_subtitles_match_only_what_was_said(settings, tmp_path, film):
    rows = ["the bank raised interest", "rates again this morning", "and shares fell"]
    text = "WEBVTT\n"
    for n, (above, row) in enumerate(zip([" ", *rows], rows, strict=False)):
        typed = row.replace(" ", f"<00:00:0{2 * n}.500><c> ", 1) + "</c>"
        start = f"00:0{2 * n - 1}.910" if n else "00:00.100"
        text += f"\n{start} --> 00:0{2 * n + 1}.900 align:start\n{above}\n{typed}\n"
        text += f"\n00:0{2 * n + 1}.900 --> 00:0{2 * n + 1}.910\n{row}\n \n"
    written(tmp_path / "film.en.vtt", text)
    index_files(settings, shutil.copy(film, tmp_path / "film.mp4"))
    assert hits(settings, 'said:"interest rates again this morning and shares"')
    for never in ("morning rates", "interest the", "fell rates", "fell and", "morning the"):
        assert not hits(settings, f'said:"{never}"')


def test_tracks_in_a_container_have_names_of_their_own(tmp_path):
    def mark(streams):
        for stream in streams[1:]:
            stream.metadata["language"] = "eng"
        streams[3].disposition = Disposition.forced

    tracks = [(ASS.encode(), "ass"), *[(srt("Hello").encode(), "srt")] * 2]
    found = read(mux(tmp_path / "a.mkv", VIDEO, *tracks, prepare=mark))
    assert [caption[2:] for caption in found.captions] == [
        *(("eng", LINES[0]), ("eng.2", "Hello"), ("eng.forced", "Hello")),
        *(("eng", LINES[1]), ("eng", LINES[2])),
    ]


@pytest.mark.parametrize(("line", "title"), [("<i></i>", "English"), ("Hello", "English (Forced)")])
def test_a_track_that_is_empty_or_forced_leaves_captions_unknown(tmp_path, line, title):
    def mark(streams):
        streams[1].metadata["title"] = title

    path = mux(tmp_path / "a.mkv", VIDEO, (srt(line).encode(), "srt"), prepare=mark)
    assert read(path).known == [False] * 3


KEY = bytes(range(16))


def saved_hls(folder, segment, tags="", forced="NO"):
    media = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n{}\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
    master = (
        f'#EXTM3U\n#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",FORCED={forced},URI="text"\n'
        '#EXT-X-STREAM-INF:BANDWIDTH=1,SUBTITLES="s"\nvideo\n'
    )
    files = {"master": master, "video": media.format("", "0.ts"), "0.ts": VIDEO[0], "key": KEY}
    files |= {"text": media.format(tags, "0.vtt"), "0.vtt": segment, "head": "WEBVTT\n\n"}
    for name, content in files.items():
        written(folder / name, content)
    return folder / "master"


def encrypted(text):
    padder = padding.PKCS7(128).padder()
    padded = padder.update(text.encode()) + padder.finalize()
    return Cipher(algorithms.AES128(KEY), modes.CBC(bytes(16))).encryptor().update(padded)


@pytest.mark.parametrize(
    ("segment", "tags"),
    [
        (encrypted(VTT), '#EXT-X-KEY:METHOD=AES-128,URI="key"'),
        (VTT.removeprefix("WEBVTT\n\n"), '#EXT-X-MAP:URI="head"'),
        (b"\0\0\0\x08moof\0\0\1\xffmdat" + FORMS["clock.ttml"].encode(), ""),
    ],
    ids=["encrypted", "header apart", "IMSC"],
)
def test_hls_subtitles(tmp_path, segment, tags):
    found = read(saved_hls(tmp_path, segment, tags))
    assert (timed(found), found.known, found.warnings) == (THE_THREE, [True] * 3, [])


@pytest.mark.parametrize(
    ("segment", "tags", "forced", "cause"),
    [
        ("WEBVTT\n", "", "NO", None),
        (VTT, "", "YES", None),
        (VTT, '#EXT-X-KEY:METHOD=SAMPLE-AES,URI="key"', "NO", "it is protected with SAMPLE-AES"),
        (b"\0\0\0\x08vttc", "", "NO", "a segment is not WebVTT or TTML"),
    ],
    ids=["empty", "forced", "protected", "unknown"],
)
def test_hls_subtitles_that_leave_captions_unknown(tmp_path, segment, tags, forced, cause):
    found = read(saved_hls(tmp_path, segment, tags, forced))
    assert found.known == [False] * 3
    assert {caption[2] for caption in found.captions} == (
        {"en.forced"} if forced == "YES" else set()
    )
    assert [warning.partition(" is not read: ")[2] for warning in found.warnings] == [cause] * bool(
        cause
    )


@given(st.sampled_from(sorted(FORMS.values())), st.data())
def test_a_damaged_file_gives_cues_or_a_cause(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, min(start + 30, len(text))))
    try:
        cues = parse_subtitles(text[:start] + data.draw(st.text(max_size=4)) + text[end:], "a").cues
    except ValueError as error:
        assert str(error)
    else:
        assert all(cue.text.strip() and math.isfinite(cue.start_seconds) for cue in cues)


@pytest.mark.parametrize("filler", [" ", "\n", "1", "<", "<i ", "{\\", "&", "1:", "<rt>", "<tt "])
def test_long_runs_take_no_more_than_linear_time(filler):
    started = time.process_time()
    assert parse_subtitles(srt("a", filler * 50_000, "b"), "a").cues[-1].text == "b"
    assert time.process_time() - started < 1


def test_microdvd_styles_that_never_close_take_linear_time():
    started = time.process_time()
    assert parse_subtitles("{1}{2}" + "{f:" * 20_000 + "\n{3}{4}b", "a").cues[-1].text == "b"
    assert time.process_time() - started < 1


def test_words_are_found_in_any_script_and_markup(settings, tmp_path, film):
    written(tmp_path / "film.srt", srt("서울에서 회의가", "فِي الأخبار &amp;", "مرحبـــا بكم"))
    index_files(settings, shutil.copy(film, tmp_path / "film.mp4"))
    words = ["서울", "الاخبار", "مرحبا", "amp"]
    found = [[hit.start for hit in hits(settings, f"said:{word}")] for word in words]
    assert found == [[0], [2], [4], []]
