"""Whether `shotsift serve` keeps up with live 720p channels with pictures, speech and text on, and
how long after its pause a spoken phrase alerts.

Each channel has the television sequences of shots/, with the sound of speech/english.mp4. Each
utterance's last two words are a standing query. Further options go to `serve`.
"""

import argparse
import csv
import io
import itertools
import os
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from common import serving
from live_delay import RATE, SIZE, send

from shotsift.client import ShotsiftError
from shotsift.index.words import words_of

# The models load meanwhile, so the phrases of this time are left out.
LOADING_SECONDS = 40


def encode(data: Path, seconds: int, first: int) -> list[bytes]:
    """What the encoder puts out as each frame goes in. `first` chooses the first sequence."""
    videos = sorted((data / "shots").glob("*.mp4"))
    paths = itertools.islice(itertools.cycle(videos), first, None)
    frames = (frame for path in paths for frame in av.open(str(path)).decode(video=0))
    buffer, pieces = io.BytesIO(), []
    with (
        av.open(buffer, "w", format="mpegts", options={"flush_packets": "1"}) as output,
        av.open(str(data / "speech" / "english.mp4")) as spoken,
    ):
        tuning = {"g": str(RATE), "preset": "veryfast", "tune": "zerolatency"}
        stream = output.add_stream("libx264", RATE, tuning)
        stream.codec_context.width, stream.codec_context.height = SIZE
        sound = output.add_stream("aac", 48_000, layout="stereo")
        samples = spoken.decode(audio=0)
        for number, frame in enumerate(itertools.islice(frames, seconds * RATE)):
            frame = frame.reformat(*SIZE)
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, RATE), 0
            output.mux(stream.encode(frame))
            for part in samples:
                output.mux(sound.encode(part))
                if part.time > (number + 1) / RATE:
                    break
            pieces.append(buffer.getvalue())
            buffer.seek(0)
            buffer.truncate()
    return pieces


def cpu_seconds(pid: int) -> list[float]:
    """Of a process and of each of its children."""
    children = " ".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children"))
    stats = (Path(f"/proc/{each}/stat").read_text() for each in [pid, *children.split()])
    ticks = (sum(map(int, stat.rpartition(")")[2].split()[11:13])) for stat in stats)
    return [count / os.sysconf("SC_CLK_TCK") for count in ticks]


def main(data: Path, channels: int, seconds: int, options: list[str]) -> None:
    with (data / "speech" / "english.tsv").open() as file:
        rows = [*csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    phrases = {
        float(row["end"]): " ".join(words_of(row["text"])[-2:])
        for row in rows
        if LOADING_SECONDS < float(row["end"]) < seconds - 5
    }
    feeds, delays = [encode(data, seconds, first) for first in range(channels)], {}

    def watch() -> None:
        with suppress(ValueError, ShotsiftError):  # The client closes under it.
            for alert in client.watch(after=0):
                if alert.hit.start - 3 < (pause := float(alert.name)) < alert.hit.end + 3:
                    delay = time.monotonic() - started - pause
                    delays.setdefault((alert.hit.channel, pause), delay)

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in feeds]
        addresses = (f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in listeners)
        options = ["--data", folder, "--speech=auto", "--screen-text=on", *options]
        client, pid, _ = stack.enter_context(serving(*addresses, *options))
        for pause, words in phrases.items():
            client.save_query(str(pause), f'said:"{words}"')
        connections, started = [each.accept()[0] for each in listeners], time.monotonic()
        threading.Thread(target=watch, daemon=True).start()
        for connection, pieces in zip(connections, feeds, strict=True):
            threading.Thread(target=send, args=(connection, pieces, started)).start()
        used = {}
        for at in range(LOADING_SECONDS, seconds + 1, 20):
            time.sleep(max(0, started + at - time.monotonic()))
            used[at], status = cpu_seconds(pid), client.status()
            lags = ", ".join(f"{group.name} {group.lag}" for group in status.groups)
            behind = at - min((channel.seconds for channel in status.channels), default=0)
            print(f"at {at} s, the index is {behind:.0f} s behind. Waiting: {lags}")
        time.sleep(15)
    first, last = min(used), max(used)
    cores = [(b - a) / (last - first) for a, b in zip(used[first], used[last], strict=False)]
    print("cores used by serve, and by each model of text:", *(f"{some:.2f}" for some in cores))
    print(f"{len(delays)} of {len(phrases) * channels} phrases alerted")
    if values := [*delays.values()]:
        print(
            f"after the pause: median {np.median(values):.1f} s, longest {max(values):.1f} s, "
            f"{np.mean(np.array(values) <= 10):.0%} within 10 s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--channels", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=160)
    arguments, options = parser.parse_known_args()
    main(arguments.data, arguments.channels, arguments.seconds, options)
