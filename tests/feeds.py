"""Live servers on loopback, and the transport streams that they send."""

import io
import multiprocessing
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
from clips import COLOURS, RATE, picture

NULL_PACKET = b"\x47\x1f\xff\x10" + bytes(184)


def broadcast(shots, *, seconds=2, clock=100.0, seed=0, size=(96, 64)):
    """A transport stream, as the bytes of each frame in turn. Each shot starts with a key frame."""
    buffer, pieces = io.BytesIO(), []
    options = {"flush_packets": "1", "max_delay": "0"}
    with av.open(buffer, "w", format="mpegts", options=options) as container:
        tuning = {
            "g": str(seconds * RATE),
            "tune": "zerolatency",
            "sc_threshold": "0",
            "threads": "1",
        }
        stream = container.add_stream("libx264", RATE, tuning)
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(shots * seconds * RATE):
            shot = number // (seconds * RATE)
            pixels = picture(list(COLOURS)[shot % 3], seed * 100_000 + shot, size)
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(clock * RATE) + number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
            pieces.append(buffer.getvalue())
            buffer.seek(0), buffer.truncate()
    return pieces


def paced(pieces, speed=1.0):
    started = time.monotonic()
    for number, piece in enumerate(pieces):
        time.sleep(max(0, started + (number + 1) / RATE / speed - time.monotonic()))
        yield piece


def multiplex(*streams):
    """Interleaves streams from `broadcast` as programmes 1, 2 and so on, named "Name 1"..."""

    def table(pid, kind, number, body):
        section = struct.pack(">BHHBBB", kind, 0xB000 | len(body) + 9, number, 0xC1, 0, 0) + body
        crc = 0xFFFFFFFF
        for bit in "".join(f"{byte:08b}" for byte in section):
            crc = (crc << 1 & 0xFFFFFFFF) ^ (0x04C11DB7 if crc >> 31 != int(bit) else 0)
        head = struct.pack(">BHBB", 0x47, 0x4000 | pid, 0x10, 0)
        return (head + section + crc.to_bytes(4)).ljust(188, b"\xff")

    numbers = range(1, len(streams) + 1)
    tables = table(0, 0, 1, b"".join(struct.pack(">HH", n, 0xE020 + n) for n in numbers))
    services = b"\0\1\xff"
    for n in numbers:
        tables += table(
            0x20 + n, 2, n, struct.pack(">HHBHH", 0xE100 + n, 0xF000, 0x1B, 0xE100 + n, 0xF000)
        )
        services += struct.pack(">HBH", n, 0xFC, 0x800B) + b"\x48\x09\x01\x00\x06Name %d" % n
    tables += table(0x11, 0x42, 1, services)

    def video(piece, n):
        packets = (piece[at : at + 188] for at in range(0, len(piece), 188))
        return b"".join(
            p[:2] + bytes([n]) + p[3:] for p in packets if p[1] & 0x1F == 1 and not p[2]
        )

    return [tables + b"".join(map(video, pieces, numbers)) for pieces in zip(*streams, strict=True)]


class Web:
    """`routes` maps a path to bytes, or to a function that gives bytes or an endless stream.

    `gate` takes a request's path and headers, and may give a status and headers to answer with.
    """

    def __init__(self):
        self.routes, self.requests = {}, []
        self.headers, self.gate = [], lambda path, headers: None
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                web.requests.append(self.path)
                web.headers.append(self.headers)
                status, headers = web.gate(self.path, self.headers) or (0, ())
                body = b"" if status else web.routes.get(self.path.partition("?")[0])
                body = body() if callable(body) else body
                if isinstance(body, bytes) and (span := self.headers.get("Range")):
                    first, last = map(int, span.removeprefix("bytes=").split("-"))
                    body = body[first : last + 1]
                self.send_response(
                    status or (404 if body is None else 206 if self.headers.get("Range") else 200)
                )
                for header in headers:
                    self.send_header(*header)
                if isinstance(body, bytes):
                    self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                with suppress(OSError):
                    for piece in [body] if isinstance(body, bytes) else body or ():
                        self.wfile.write(piece)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def connections(self, path, *streams):
        """Each connection gets the next stream, and any later one is refused."""
        waiting = [iter(stream) for stream in streams]
        self.routes[path] = lambda: waiting.pop(0) if waiting else None
        return self.url + path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def in_background(work):
    def run():
        with suppress(OSError, av.FFmpegError):
            work()

    threading.Thread(target=run, daemon=True).start()


def serve_once(talk):
    """Accepts one TCP connection, and returns the port."""
    listener = socket.create_server(("127.0.0.1", 0))

    def accept():
        with listener, listener.accept()[0] as connection:
            listener.close()
            talk(connection)

    port = listener.getsockname()[1]
    in_background(accept)
    return port


def datagrams(pieces):
    return (piece[at : at + 1316] for piece in pieces for at in range(0, len(piece), 1316))


def tcp_feed(pieces):
    return f"tcp://127.0.0.1:{serve_once(lambda peer: [peer.sendall(piece) for piece in pieces])}"


def rtsp_feed(pieces):
    """The least of RTSP: a transport stream in RTP, interleaved in the TCP connection."""

    def talk(peer):
        lines = peer.makefile("r", newline="")
        while request := list(iter(lines.readline, "\r\n")):
            verb, body = request[0].split()[0], ""
            headers = [line for line in request if line.startswith("CSeq")] + ["Session: 1\r\n"]
            if verb == "DESCRIBE":
                body = "v=0\r\ns=test\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"
                headers += ["Content-Type: application/sdp\r\n", f"Content-Length: {len(body)}\r\n"]
            elif verb == "SETUP":
                headers.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n")
            peer.sendall(f"RTSP/1.0 200 OK\r\n{''.join(headers)}\r\n{body}".encode())
            if verb == "PLAY":
                for number, data in enumerate(datagrams(pieces)):
                    rtp = struct.pack(">BBHII", 0x80, 33, number, number * 9000, 1) + data
                    peer.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
                return

    return f"rtsp://user:secret@127.0.0.1:{serve_once(talk)}/secret"


def rtmp_feed(pieces, port):
    address = f"rtmp://127.0.0.1:{port}/live/secret"
    # In a process of its own, since PyAV holds the interpreter while it waits for a caller.
    server = multiprocessing.get_context("spawn").Process(
        target=publish, args=(b"".join(pieces), address), daemon=True
    )
    server.start()
    return address


def publish(stream, address):
    with (
        av.open(io.BytesIO(stream)) as source,
        av.open(address, "w", format="flv", options={"listen": "1"}) as output,
    ):
        copy = output.add_stream_from_template(source.streams.video[0])
        for packet in paced([p for p in source.demux(video=0) if p.size], speed=10):
            packet.stream = copy
            output.mux(packet)
