"""Times a merge into the top tier and a removal from it, while new shots are being stored."""

import resource
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import synthetic
from mosaics import Mosaics, caption_words, real_arguments, real_indexes

from shotsift.app.storage import open_index
from shotsift.config.settings import Settings
from shotsift.indexer.merging import merge
from shotsift.indexer.service import Indexer
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Shot, Source

PARTS = 4


def own_megabytes() -> int:
    """Leaves out the index's files, which are mapped."""
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * resource.getpagesize() // 10**6


def measure(name: str, work: Callable[[], object], settings: Settings) -> None:
    """Does the work in a thread, as a service does, and stores a shot every 0.2 s meanwhile."""
    spent, waits, memory = [], [0.0], [own_megabytes()]
    thread = threading.Thread(target=lambda: (work(), spent.append(time.thread_time())))
    started = time.perf_counter()
    with open_index(settings) as index:
        thread.start()
        while thread.join(0.2) or thread.is_alive():
            memory.append(own_megabytes())
            shot = Shot(shot_id=f"{name}-{len(waits)}", source_id=name, number=len(waits))
            asked = time.perf_counter()
            Indexer(index).store([ShotScores(source=Source(source_id=name), shot=shot)])
            waits.append(time.perf_counter() - asked)
    print(
        f"{name}: {spent[0]:.1f} CPU s in {time.perf_counter() - started:.1f} s, with "
        f"{max(memory) - memory[0]} MB more memory; a new shot waited at most {max(waits):.2f} s",
        flush=True,
    )


if __name__ == "__main__":
    arguments = real_arguments(__doc__).parse_args()
    mosaics, words = Mosaics(real_indexes(arguments)), caption_words(arguments.data)
    with (
        tempfile.TemporaryDirectory(dir=arguments.work) as folder,
        open_index(settings := Settings(data=Path(folder)), create=True) as index,
    ):
        sources = synthetic.SEGMENT_SOURCES // PARTS
        mosaics.fill(index, synthetic.SEGMENT_SHOTS, words, segment_sources=sources)
        index.reserve_room()
        size = sum(index.files.local_path(name).stat().st_size for name in index.snapshot().files)
        print(f"{index.snapshot().shots:,} shots in {size / 1e9:.1f} GB", flush=True)
        names, indexer = sorted(index.snapshot().sealed.segments), Indexer(index)
        measure("merging", lambda: merge(index, index.snapshot(), names), settings)
        first = index.snapshot().segments[0].table.source_id_at(0)
        measure("removing", lambda: indexer.remove(lambda _: {first}), settings)
        measure("rewriting", lambda: indexer.compact(is_urgent=True), settings)
