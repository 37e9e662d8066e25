import weakref

import numpy as np
import pytest
from clips import clip
from hypothesis import given
from hypothesis import strategies as st

from shotsift.core.errors import BadInputError
from shotsift.media.demo_video import pan, photograph
from shotsift.media.files import open_file
from shotsift.segmenter.novelty import novel_frames
from shotsift.segmenter.sampling import RegularSampler
from shotsift.segmenter.shots import detect_shots
from shotsift.segmenter.spans import read_shot_list


@given(st.integers(1, 5000))
def test_samples_are_at_regular_intervals(length):
    sampler = RegularSampler(10)
    for number in range(length):
        sampler.add(number)
    taken = sampler.take()
    assert len(set(taken)) == min(length, 10)
    interval = length / len(taken)
    ideal = (np.arange(len(taken)) + 0.5) * interval - 0.5
    assert np.abs(taken - ideal).max() <= max(0.5, interval / 4 + 0.5)


def test_the_frames_held_do_not_grow_with_a_shot(tmp_path):
    alive, counts = weakref.WeakSet(), []

    def watched(frames):
        for frame in frames:
            alive.add(frame)
            counts.append(len(alive))
            yield frame

    with open_file(clip(tmp_path / "a.mp4", "red", seconds=200)) as video:
        (shot,) = detect_shots(watched(video.frames()))
    assert (len(counts), len(shot.frames)) == (2000, 10)
    assert max(counts) <= 55


TIMES = np.arange(10) * 0.3


def still(name):
    return [np.asarray(photograph(name).resize((224, 224)))] * 10


def moving(name):
    return list(pan(photograph(name), 10, (224, 224)))


def test_a_noisy_still_needs_one_frame():
    random = np.random.default_rng(0)
    noisy = [
        (p + random.normal(0, 5, p.shape)).clip(0, 255).astype(np.uint8) for p in still("coffee")
    ]
    assert novel_frames(noisy, TIMES) == [5]


def test_a_pan_needs_few_frames():
    assert len(novel_frames(moving("astronaut"), TIMES)) <= 3


def test_a_slow_change_is_followed():
    (first, *_), (last, *_) = still("coffee"), still("astronaut")
    mixes = [
        (first * (1 - share) + last * share).astype(np.uint8) for share in np.linspace(0, 1, 10)
    ]
    kept = novel_frames(mixes, TIMES)
    assert min(kept) <= 1 and max(kept) >= 8 and len(kept) < 6


@pytest.mark.parametrize("background", [still, moving])
@pytest.mark.parametrize("name", ["coffee", "rocket", "brick", "camera"])
@pytest.mark.parametrize("moment", [0, 3, 9])
def test_a_frame_with_a_brief_object_is_kept(background, name, moment):
    pictures = background(name)
    pictures[moment] = pictures[moment].copy()
    pictures[moment][120:160, 60:100] = photograph("astronaut").resize((40, 40))
    assert moment in novel_frames(pictures, TIMES)


V3C = "startframe\tstarttime\tendframe\tendtime\n0\t0.0\t19\t1.9\n20\t2.0\t39\t3.9\n"


@pytest.mark.parametrize(
    "text",
    [
        V3C,
        "\ufeff" + V3C.replace("\n", "\r\n") + "\r\n",
        V3C.upper().replace("\t", ","),
        V3C.replace("\t", ";").replace(".", ","),
        V3C.partition("\n")[2],
        "Start time,End time\n0,1.9\n2,3.9\n",
        "the master shots\nof video 7\n0 19\n20 39\n",
        "startframe\tendframe\tRemarks\n0\t19\ta; b, 3\n20\t39\t\n",
        'Reel 7,,\nTitle,Start frame,End frame\n"Two\n2 lines",0,19\n#,,\n,20,39\n,,\n',
        "Take;Start time (s);End time (s)\n7;0;1,9\n8;2;3,9\n",
        "startframe endframe remark\n0 19 a long remark\n20 39\n",
    ],
)
def test_shot_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "v.tsv").write_bytes(text.encode())
    spans = read_shot_list(tmp_path / "v.tsv").spans("v", 10)
    assert [(s.shot_id, s.start_seconds, s.end_seconds) for s in spans] == [
        ("shotv_1", 0, 2),
        ("shotv_2", 2, 4),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no shots"),
        (V3C + "40\t4.0\t59\n", "line 4"),
        (V3C + "40\tnan\t59\t5.9\n", "line 4"),
        ("0.0,1.96\n2.0,3.96\n", "not whole"),
        ("20 39\n0 19\n", "shot 2 starts before"),
    ],
)
def test_a_bad_shot_list_is_explained(tmp_path, text, cause):
    (tmp_path / "v.tsv").write_text(text)
    with pytest.raises(BadInputError, match=cause):
        read_shot_list(tmp_path / "v.tsv")
