"""Times the pictures of an MJPEG camera, which come with no timestamps."""

import time
from collections.abc import Callable, Iterator

from shotsift.media.packets import Packet

# Pictures that arrive in a burst are spread over at most this long.
_AHEAD_SECONDS = 0.5


def timed_by_arrival(
    packets: Iterator[Packet], clock: Callable[[], float] = time.monotonic
) -> Iterator[Packet]:
    """Shows each picture from its arrival until the next. FFmpeg would assume 25 a second.

    The stream's time base still allows only those 25, so a faster camera's others are dropped.
    """
    held: Packet | None = None
    started, ticks = 0.0, 0
    for packet in packets:
        if not packet.size:
            continue
        if held is None:
            started = clock()
        else:
            seconds, tick = clock() - started, float(packet.time_base)
            if ticks * tick > seconds + _AHEAD_SECONDS:
                continue
            held.duration = max(round(seconds / tick) - ticks, 1)
            ticks += held.duration
            yield held
        packet.pts = packet.dts = ticks
        held = packet
    if held is not None:
        yield held
