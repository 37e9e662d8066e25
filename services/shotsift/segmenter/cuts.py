"""Decides whether the picture changes at once: cuts, flashes, and blanks' edges."""

from collections.abc import Iterator, Sequence

from shotsift.segmenter.matching import Sketch, change, mismatch

_FLASH_SECONDS = 0.4
_DROPOUT_SECONDS = 0.2
_LEAST_STEP = 2.0
_ABRUPT_STEP = 12.0
_VISIBLE_CONTRAST = 6.0
_MOTION = 0.16  # the mismatch that motion alone seldom exceeds from one frame to the next
_LONGEST_REPEAT_SECONDS = 0.13
_SHORTEST_STILL_SECONDS = 0.07
_SLIDE_SECONDS = 0.45
_FLASH_LEVELS = 8.0
_SAME_PICTURE = 0.3


def _outward(frames: Sequence[Sketch], start: int, direction: int, seconds: float) -> Iterator[int]:
    """Yields `start` and the positions up to `seconds` after it (direction 1) or before it (-1)."""
    for position in range(start, len(frames) if direction > 0 else -1, direction):
        if abs(frames[position].seconds - frames[start].seconds) > seconds:
            return
        yield position


def is_cut(frames: Sequence[Sketch], position: int) -> bool:
    """Returns whether the step into `frames[position]` stands out, and is no motion or flash."""
    before, after = frames[position - 1], frames[position]
    if after.step < _LEAST_STEP:
        return False
    neighbours = [
        found for direction in (-1, 1) if (found := _next_step(frames, position, direction))
    ]
    prominence = after.step / (max((frames[other].step for other in neighbours), default=0) + 0.5)
    is_slide = _is_between_stills(frames, position)
    if prominence < 1.25 and not is_slide and not _ends_motion(frames, position, neighbours):
        return False
    unlikeness = mismatch(before, after)
    if unlikeness < _MOTION:
        return False
    # The less a step stands out from its neighbours, the more the pictures must differ.
    found_cut = (
        prominence > 4
        or (prominence > 2 and unlikeness > 0.25)
        or (is_slide and unlikeness > 0.4)
        or (
            unlikeness > 0.25
            and all(
                unlikeness > 2.5 * mismatch(frames[other - 1], frames[other])
                for other in neighbours
            )
        )
    )
    return found_cut and not is_flash(frames, position)


def is_flash(frames: Sequence[Sketch], position: int) -> bool:
    """Returns whether `position` is at a burst of light, after which the picture returns."""
    sides = [
        [frames[other] for other in _outward(frames, start, direction, _FLASH_SECONDS)]
        for start, direction in ((position - 1, -1), (position, 1))
    ]
    usual = max(min(frame.brightness for frame in side) for side in sides)
    peak = max(side[0].brightness for side in sides)
    if peak < usual + _FLASH_LEVELS:
        return False
    unlit = usual + (peak - usual) / 4
    before, after = (next(frame for frame in side if frame.brightness <= unlit) for side in sides)
    return mismatch(before, after) < _SAME_PICTURE


def starts_long_blank(frames: Sequence[Sketch], position: int, seconds: float) -> bool:
    """Returns whether there is a cut to a blank that lasts `seconds`, and so is a shot itself."""
    frame = frames[position]
    return (
        frame.step > max(_ABRUPT_STEP, 3 * frames[position - 1].step)
        and frames[-1].seconds > frame.seconds + seconds / 2
        and all(frames[other].is_blank for other in _outward(frames, position, 1, seconds))
    )


def ends_blank(frames: Sequence[Sketch], position: int, seconds: float) -> bool:
    """Returns whether a new picture emerges within `seconds` from the blank before `position`.

    This is the one boundary of a fade through black or white.
    """
    frame = frames[position]
    is_opening = frame.seconds - frames[0].seconds < seconds / 2
    if is_opening and all(earlier.is_blank for earlier in frames[:position]):
        return False
    if frame.step > _ABRUPT_STEP:
        behind = (frames[other] for other in _outward(frames, position - 1, -1, _DROPOUT_SECONDS))
        before = next((earlier for earlier in behind if not earlier.is_blank), None)
        if before and change(before, frame) < frame.step / 2 and mismatch(before, frame) < _MOTION:
            return False
    # Needing more contrast than ends a blank keeps a murky shot from flickering in and out.
    for other in _outward(frames, position, 1, seconds):
        if frames[other].is_blank:
            return False
        if frames[other].contrast > _VISIBLE_CONTRAST or frames[other].step > _ABRUPT_STEP:
            return not is_flash(frames, position)
    return False


def _next_step(frames: Sequence[Sketch], position: int, direction: int) -> int | None:
    """Returns the nearest position on one side that does not repeat the picture before it."""
    repeat_seconds = max(_LONGEST_REPEAT_SECONDS, 1.01 * frames[position].step_seconds)
    for other in _outward(frames, position, direction, repeat_seconds):
        if other != position and frames[other].step > frames[position].step / 20:
            return other
    return None


def _is_between_stills(frames: Sequence[Sketch], position: int) -> bool:
    """Returns whether both sides of a step are held pictures, with no motion to measure."""
    frame = frames[position]
    if frame.step_seconds > _SLIDE_SECONDS:
        return True
    beside = [position - 1, min(position + 1, len(frames) - 1)]
    for direction in (-1, 1):
        beside += _outward(frames, position, direction, _SHORTEST_STILL_SECONDS)
    return all(4 * frames[other].step < frame.step for other in beside if other != position)


def _ends_motion(frames: Sequence[Sketch], position: int, neighbours: list[int]) -> bool:
    """Returns whether a large step has a much smaller one beside it, as at a cut to a fast pan."""
    step = frames[position].step
    quiet = len(neighbours) < 2 or any(2 * frames[other].step < step for other in neighbours)
    return step > 15 and quiet
