"""Hours of live video through `shotsift serve` with real weights, as fast as it takes them.

Each 20 minutes the feed drops or stalls, and 30 s go missing. Its clock wraps in the second hour.
"""

import argparse
import io
import re
import select
import time
from pathlib import Path

import av
from common import serving_a_feed

from shotsift.media.demo_video import PHOTOGRAPHS, pan, photograph

RATE, SIZE, SHOT_SECONDS = 10, (160, 90), 10
PART_SECONDS, LOST_SECONDS = 1200, 30
FIRST_CLOCK_SECONDS = 2**33 // 90_000 - 5000


def loop() -> bytes:
    """One shot of each of the demo's photographs."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mpegts") as output:
        stream = output.add_stream(
            "libx264", RATE, {"g": str(RATE), "bf": "0", "sc_threshold": "0"}
        )
        stream.codec_context.width, stream.codec_context.height = SIZE
        for name in PHOTOGRAPHS:
            for picture in pan(photograph(name), SHOT_SECONDS * RATE, SIZE):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def part(footage: bytes, clock_seconds: int) -> bytes:
    buffer, number = io.BytesIO(), 0
    with av.open(buffer, "w", format="mpegts") as output:
        while number < PART_SECONDS * RATE:
            with av.open(io.BytesIO(footage)) as source:
                if not number:
                    stream = output.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.pts = packet.dts = (clock_seconds * RATE + number) * 90_000 // RATE
                    packet.stream, number = stream, number + 1
                    output.mux(packet)
    return buffer.getvalue()


def memory_megabytes(pid: int) -> float:
    """Without mapped files, which the system can drop."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def main(hours: float) -> None:
    footage, parts, memory = loop(), round(hours * 3600 / PART_SECONDS), []
    started = time.monotonic()
    with serving_a_feed() as (listener, client, pid):
        for number in range(parts):
            stream = part(footage, FIRST_CLOCK_SECONDS + number * (PART_SECONDS + LOST_SECONDS))
            # A connection that has waited meanwhile may be about to give up.
            while select.select([listener], [], [], 0)[0]:
                listener.accept()[0].close()
            with listener.accept()[0] as connection:
                connection.sendall(stream)
                # A stall is silence until the reader gives up and hangs up.
                if number % 3 == 2:
                    connection.recv(1)
            while sum(c.seconds for c in client.status().channels) < (number + 0.5) * PART_SECONDS:
                time.sleep(0.2)
            memory.append(memory_megabytes(pid))
        while (status := client.status()).lag or status.channels[0].state == "on air":
            time.sleep(1)
        time.sleep(2)
        (channel,) = client.status().channels
    print(
        f"{channel.shots:,} shots in {time.monotonic() - started:.0f} s; {channel.shed_shots} shed"
    )
    print(f"sent {parts * PART_SECONDS:,} s, indexed {channel.seconds:,.1f} s")
    print(f"left out {parts - 1} x {LOST_SECONDS} s;", end=" ")
    print(f"recorded {len(channel.gaps)} gaps, {channel.gap_seconds:.1f} s in all")
    print("MB after each part:", *(f"{megabytes:.0f}" for megabytes in memory))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=6)
    main(parser.parse_args().hours)
