"""Times Parquet exports of a large index whose scores are random, and notes their memory."""

import argparse
import resource
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from synthetic import SEGMENT_SHOTS, fill

from shotsift.app.querying import make_engine, make_service
from shotsift.app.storage import open_index
from shotsift.concepts.methods import OBJECTS, make_bank
from shotsift.config.settings import Settings
from shotsift.core.records import bank_key
from shotsift.index.records import EMBEDDINGS
from shotsift.models.spec import EMBEDDING_WIDTH, MODEL
from shotsift.v1.query_pb2 import ExportDataRequest
from shotsift.v1.records_pb2 import Concept

# As many concepts as the default banks have.
BANKS, CONCEPTS = 7, 753
REQUESTS = {
    "one concept": ExportDataRequest(parts=["scores"], concepts=["thing 0 0"]),
    "text": ExportDataRequest(parts=["text"]),
    "embeddings": ExportDataRequest(parts=["embeddings"]),
    "scores": ExportDataRequest(parts=["scores"]),
    "everything": ExportDataRequest(),
}


def build(folder: Path, shots: int) -> None:
    random = np.random.default_rng(0)
    names = ([Concept(name=f"thing {b} {n}") for n in range(CONCEPTS)] for b in range(BANKS))
    banks = [make_bank(f"b{at}", MODEL, OBJECTS.name, some) for at, some in enumerate(names)]
    scores = random.standard_normal((SEGMENT_SHOTS, CONCEPTS), np.float32)
    frames = random.standard_normal((SEGMENT_SHOTS, EMBEDDING_WIDTH), np.float32)
    layers = {bank_key(bank): scores for bank in banks} | {EMBEDDINGS: frames}
    fill(folder, shots, banks, [f"word{n}" for n in range(5000)], lambda: layers)


def own_megabytes() -> int:
    """Leaves out the index's files, which are mapped."""
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * resource.getpagesize() >> 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the index is made, and then kept")
    parser.add_argument("--shots", type=int, default=100_000)
    arguments = parser.parse_args()
    build(arguments.folder, arguments.shots)
    with open_index(settings := Settings(data=arguments.folder)) as index:
        engine = make_engine(settings, index, long_running=False)
        with closing(make_service(settings, index, engine, dict)) as service:
            print(f"{index.snapshot().shots:,} shots")
            for name, request in REQUESTS.items():
                started, size, memory = time.process_time(), 0, []
                for piece in service.ExportData(request):
                    size += len(piece.content)
                    memory.append(own_megabytes())
                seconds, half = time.process_time() - started, max(memory[: len(memory) // 2 + 1])
                print(
                    f"{name}: {seconds:.1f} CPU s, {size / 1e6:.0f} MB of file; "
                    f"{half} MiB of memory halfway, and at most {max(memory)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
