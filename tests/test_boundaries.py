from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from shotsift.segmenter.boundaries import HISTORY_SECONDS, LOOKAHEAD_SECONDS, BoundaryDetector

SCENES = ("astronaut", "coffee", "chelsea", "rocket")


@cache
def photograph(scene):
    return Image.fromarray(getattr(data, scene)()).resize((256, 192))


def film(scene, count, *, left=0.0, top=40, pan=0.0, zoom=0.0):
    """(count, 72, 128, 3) floats. `pan` and `zoom` are in pixels a frame."""
    views = []
    for number in range(count):
        x, width = left + pan * number, 128 + zoom * number
        box = (x, top, x + width, top + width * 72 / 128)
        views.append(photograph(scene).resize((128, 72), Image.Resampling.BILINEAR, box))
    return np.array(views, np.float32)


def flat(colour, count):
    return np.full((count, 72, 128, 3), colour, np.float32)


def ramp(count):
    return np.linspace(0, 1, count + 2)[1:-1, None, None, None]


def blend(old, new, share):
    """Overlaps two shots by as many frames as `share` has."""
    count = len(share)
    mixed = old[-count:] * (1 - share) + new[:count] * share
    return np.concatenate([old[:-count], mixed, new[count:]])


def sketches(*shots):
    frames = np.concatenate(shots)
    noise = np.random.default_rng(0).integers(-2, 3, frames.shape, np.int8)
    return (frames + noise).clip(0, 255).astype(np.uint8)


def run(frames, times):
    detector = BoundaryDetector()
    pushes = [detector.push(frame, seconds) for frame, seconds in zip(frames, times, strict=True)]
    return [seconds for found in (*pushes, detector.finish()) for seconds in found]


def boundaries(*shots, rate=25):
    frames = sketches(*shots)
    times = [number / rate for number in range(len(frames))]
    return [times.index(seconds) for seconds in run(frames, times)]


@pytest.mark.parametrize("rate", [1, 5, 25, 60, 120])
def test_cuts_are_exact_at_any_frame_rate(rate):
    assert boundaries(*(film(scene, 30, pan=0.5) for scene in SCENES), rate=rate) == [30, 60, 90]


def test_cuts_between_dark_shots():
    assert boundaries(film("coffee", 30) * 0.15, film("astronaut", 30) * 0.15) == [30]


def test_cut_between_views_of_one_scene():
    assert boundaries(film("chelsea", 30), film("chelsea", 30, left=110, top=100)) == [30]


def test_cut_between_fast_pans():
    assert boundaries(film("coffee", 20, pan=6), film("astronaut", 20, pan=6)) == [20]


def test_cut_inside_black_bars():
    frames = np.concatenate([film("coffee", 30), film("chelsea", 30)])
    frames[:, :14] = frames[:, -14:] = 0
    assert boundaries(frames) == [30]


@pytest.mark.parametrize("length", [2, 3, 5])
def test_shots_a_few_frames_long(length):
    shots = [film(scene, length, pan=2) for scene in SCENES[1:]]
    found = boundaries(film("astronaut", 20), *shots, film("astronaut", 20, left=120, top=110))
    assert found == [20 + length * number for number in range(4)]


def test_slide_show_with_one_frame_a_slide():
    assert boundaries(*(film(scene, 1) for scene in SCENES), rate=1) == [1, 2, 3]


def test_cuts_between_plain_colours():
    colours = [(200, 30, 30), (30, 200, 30), (0, 0, 0), (255, 255, 255), (30, 30, 200)]
    assert boundaries(*(flat(colour, 40) for colour in colours)) == [40, 80, 120, 160]


@pytest.mark.parametrize("repeats", [2, 3])
def test_repeated_frames_are_not_cuts(repeats):
    shots = [film(scene, 15, pan=6).repeat(repeats, axis=0) for scene in SCENES[:2]]
    assert boundaries(*shots) == [15 * repeats]


@pytest.mark.parametrize("length", [1, 4, 12, 25, 50])
def test_dissolve_gives_one_boundary_near_its_middle(length):
    old, new = (film(scene, 30 + length, pan=0.4) for scene in SCENES[:2])
    (found,) = boundaries(blend(old, new, ramp(length)))
    assert abs(found - (30 + length / 2)) <= 1 + length / 4


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize(("length", "held"), [(3, 1), (12, 1), (12, 40), (50, 5)])
def test_fade_gives_one_boundary(level, length, held):
    old, new = (film(scene, 30 + length, pan=0.4) for scene in SCENES[:2])
    faded = blend(old, flat(level, 2 * length + held), ramp(length))
    (found,) = boundaries(blend(faded, new, ramp(length)))
    assert 30 <= found <= 30 + 2 * length + held


def test_opening_fade_is_not_a_boundary():
    assert boundaries(blend(flat(0, 15), film("coffee", 50), ramp(12))) == []


@pytest.mark.parametrize("length", [8, 25])
@pytest.mark.parametrize(
    "order", [np.arange(128)[:, None] / 128, np.arange(72)[:, None, None] / 72]
)
def test_wipe_gives_one_boundary(length, order):
    old, new = (film(scene, 30 + length, pan=0.1) for scene in SCENES[:2])
    (found,) = boundaries(blend(old, new, ramp(length) > order))
    assert 30 <= found < 30 + length


@pytest.mark.parametrize("gains", [[3], [4, 2.5, 1.5], [200, 200], [3, 1, 1, 3], [0]])
def test_flashes_and_dropouts_are_ignored(gains):
    frames = film("coffee", 60, pan=0.5) + 2
    frames[30 : 30 + len(gains)] *= np.reshape(gains, (-1, 1, 1, 1))
    assert boundaries(frames) == []


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("move", [{"pan": 1}, {"pan": 6}, {"zoom": 4}])
def test_sudden_camera_moves_are_ignored(scene, move):
    moving = film(scene, 21, **move)
    assert boundaries(moving[[0] * 20], moving, moving[[-1] * 20]) == []


def test_moving_object_and_ticker_are_ignored():
    frames, (other,) = film("coffee", 45), film("astronaut", 1)
    for number, frame in enumerate(frames):
        frame[10:55, 2 * number : 2 * number + 36] = other[:45, 60:96]
        frame[-12:] = np.roll(other[:12] > 120, -3 * number, axis=1) * 255
    assert boundaries(frames) == []


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("pan", [0, 0.5])
def test_inset_is_ignored(scene, pan):
    frames = film(scene, 60, pan=pan)
    frames[20:40, 5:41, 59:123] = film("astronaut", 1, left=100, top=110)[:, ::2, ::2]
    assert boundaries(frames) == []


def test_too_few_frames_give_nothing():
    assert BoundaryDetector().finish() == []
    assert boundaries(film("coffee", 1)) == []


def test_bad_input_is_refused():
    detector, (frame,) = BoundaryDetector(), sketches(flat(0, 1))
    with pytest.raises(ValueError, match=r"not \(36, 128, 3\)"):
        detector.push(frame[::2], 0.0)
    detector.push(frame, 1.0)
    with pytest.raises(ValueError, match="must increase"):
        detector.push(frame, 1.0)


@cache
def programme():
    """Cuts, dissolves, a wipe, a fade and a flash, close together."""
    shots = [film(scene, 30, pan=0.7) for scene in SCENES]
    shots[3][15] += 120
    frames = blend(shots[0], shots[1], ramp(10))
    frames = blend(frames, shots[2], ramp(8) > np.arange(128)[:, None] / 128)
    frames = blend(blend(frames, flat(0, 14), ramp(6)), shots[3], ramp(6))
    return sketches(frames, shots[1][:4], blend(shots[0], shots[2], ramp(20)))


@st.composite
def streams(draw, *, seconds):
    """The programme on a loop, at a frame rate that varies."""
    gaps = draw(st.lists(st.sampled_from([1 / 120, 0.04, 0.04, 0.1, 0.25, 1.0]), min_size=1))
    times = draw(st.floats(0, 1e5)) + np.cumsum(np.resize([*gaps, 0.1], 600))
    times = times[times < times[0] + seconds].tolist()
    first = draw(st.integers(0, len(programme())))
    return programme().take(range(first, first + len(times)), axis=0, mode="wrap"), times


@settings(max_examples=20, deadline=None, derandomize=True)
@given(streams(seconds=8))
def test_look_ahead_is_honoured(stream):
    frames, times = stream
    detector, reported = BoundaryDetector(), []
    for frame, (previous, seconds) in zip(frames, pairwise([-1.0, *times]), strict=True):
        found = detector.push(frame, seconds)
        assert all(previous <= boundary + LOOKAHEAD_SECONDS for boundary in found)
        reported += found
    found = detector.finish()
    assert all(times[-1] <= boundary + LOOKAHEAD_SECONDS for boundary in found)
    reported += found
    assert reported == sorted(set(reported) & set(times[1:]))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(streams(seconds=HISTORY_SECONDS + 10), st.floats(0, 4))
def test_restart_gives_the_same_boundaries(stream, skipped_seconds):
    frames, times = stream
    start = np.searchsorted(times, times[0] + skipped_seconds)
    agreed_from = times[0] + skipped_seconds + HISTORY_SECONDS
    whole, resumed = run(frames, times), run(frames[start:], times[start:])
    assert [at for at in resumed if at >= agreed_from] == [at for at in whole if at >= agreed_from]
