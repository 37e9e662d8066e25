"""Makes HLS segments of numbered frames, and playlists that splice them."""

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numbered import numbered

SPLICE = "#EXT-X-DISCONTINUITY"
KEY, IV = bytes(range(16)), 7
KEY_TAG = f'#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x{IV:032x}'


def segments(folder, name, seconds, *, kind="fmp4", sound_apart=False, **more):
    """Writes NAME0.seg and so on, each 2 s, and NAME.mp4. Sound apart is under the name NAMEs."""
    options = {"hls_list_size": "0", "hls_time": "2", "hls_segment_type": kind}
    stem = "%v" if sound_apart else name
    options |= {
        "hls_fmp4_init_filename": f"{stem}.mp4",
        "hls_segment_filename": str(folder / f"{stem}%d.seg"),
    }
    if sound_apart:
        options["var_stream_map"] = f"v:0,name:{name} a:0,name:{name}s"
    tuning = {"g": "50", "sc_threshold": "0"}
    numbered(folder / f"{stem}.m3u8", seconds, options=options, tuning=tuning, **more)
    for written in folder.glob(f"{name}*.m3u8"):
        written.unlink()


def playlist(*entries, ended=True):
    """An entry is a tag, NAME.mp4 for an initialization section, or a segment of 2 s."""
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2"]
    for entry in entries:
        is_map = ".mp4" in entry and entry[0] != "#"
        tag = f'#EXT-X-MAP:URI="{entry}"' if is_map else f"#EXTINF:2,\n{entry}"
        lines.append(entry if entry[0] == "#" else tag)
    return "\n".join([*lines, *["#EXT-X-ENDLIST"] * ended]).encode()


def master(video, sound="", text="", head=""):
    lines, groups = ["#EXTM3U", head], ""
    for kind, address in (("AUDIO", sound), ("SUBTITLES", text)):
        if address:
            lines.append(f'#EXT-X-MEDIA:TYPE={kind},GROUP-ID="g",NAME="en",URI="{address}"')
            groups += f',{kind}="g"'
    return "\n".join([*lines, f"#EXT-X-STREAM-INF:BANDWIDTH=1{groups}", video]).encode()


def encrypted(content):
    padder = padding.PKCS7(128).padder()
    encryptor = Cipher(algorithms.AES(KEY), modes.CBC(IV.to_bytes(16))).encryptor()
    return encryptor.update(padder.update(content) + padder.finalize())
