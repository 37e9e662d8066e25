"""How long after its end a live shot is searchable and alerts, through `shotsift serve`.

The videos are sent one after another, in real time, as 720p H.264 in a transport stream.
"""

import argparse
import io
import socket
import threading
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from common import serving_a_feed

from shotsift.client import ShotsiftError

RATE, SIZE = 30, (1280, 720)
# The second look's model is loaded while the feed starts, so the alerts of this time are left out.
LOADING_SECONDS = 20


def encode(videos: list[Path]) -> list[bytes]:
    """What the encoder puts out as each frame goes in."""
    buffer, pieces = io.BytesIO(), []
    with av.open(buffer, "w", format="mpegts", options={"flush_packets": "1"}) as output:
        tuning = {"g": str(RATE), "preset": "veryfast", "tune": "zerolatency"}
        stream = output.add_stream("libx264", RATE, tuning)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for path in videos:
            with av.open(str(path)) as source:
                for frame in source.decode(video=0):
                    frame = frame.reformat(*SIZE)
                    frame.pts, frame.time_base, frame.pict_type = len(pieces), Fraction(1, RATE), 0
                    output.mux(stream.encode(frame))
                    pieces.append(buffer.getvalue())
                    buffer.seek(0)
                    buffer.truncate()
    return pieces


def send(connection: socket.socket, pieces: list[bytes], started: float) -> None:
    with connection:
        for number, piece in enumerate(pieces):
            time.sleep(max(0.0, started + (number + 1) / RATE - time.monotonic()))
            connection.sendall(piece)


def main(videos: list[Path], query: str, has_look: bool) -> None:
    pieces, delays = encode(videos), {}
    alerted: dict[str, list[float]] = {}

    def watch() -> None:
        with suppress(ValueError, ShotsiftError):  # The client closes under it.
            for alert in client.watch(after=0):
                if has_look and alert.hit.end < LOADING_SECONDS:
                    continue
                alerted.setdefault(alert.look, []).append(
                    time.monotonic() - started - alert.hit.end
                )

    with serving_a_feed(*([] if has_look else ["--no-check-alerts"])) as (listener, client, _):
        client.save_query("alerts", query or "person", min_confidence=None if query else 0)
        threading.Thread(target=watch, daemon=True).start()
        connection, started = listener.accept()[0], time.monotonic()
        threading.Thread(target=send, args=(connection, pieces, started)).start()
        while time.monotonic() < started + len(pieces) / RATE + 10:
            hits = client.search("person", limit=10_000).hits
            for hit in hits:
                delays.setdefault(hit.shot_id, time.monotonic() - started - hit.end)
            time.sleep(0.05)
        (channel,) = client.status().channels
    assert not channel.gaps
    values = np.array([*delays.values()])
    median, most = np.percentile(values, [50, 95])
    print(f"{len(values)} shots in {channel.seconds:.0f} s: {np.mean(values <= 2):.0%} within 2 s")
    print(f"median {median:.2f} s, 95% {most:.2f} s, longest {values.max():.2f} s")
    for look, some in alerted.items():
        print(
            f"{len(some)} {look} alerts: median {np.median(some):.2f} s, longest {max(some):.2f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--query", default="", help="alert on its matches, not on every shot")
    parser.add_argument("--no-look", action="store_true", help="send the alerts unchecked")
    arguments = parser.parse_args()
    main(arguments.videos, arguments.query, not arguments.no_look)
