"""The entry point. It imports almost nothing, so that it can hold signals back from the start."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys

TYPE_CHECKING = False  # Importing typing would leave Ctrl-C unguarded for longer.
if TYPE_CHECKING:
    from typing import NoReturn

HELD_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGTSTP


def run() -> NoReturn:
    """Runs one command as the whole process."""
    # The supervisor takes them up once the command is known, since the status depends on it.
    signal.pthread_sigmask(signal.SIG_BLOCK, HELD_SIGNALS)
    # NumPy's products are small here, and its idle threads would spin on the model's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # After an encoding, torch's threads would spin for 5 ms on the cores that the search needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    # Otherwise describing a thousand hits, or importing torch, sets off whole collections.
    # The first waits longer, since what a command makes while it starts is not garbage.
    gc.set_threshold(400_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from shotsift.cli.parser import build_parser

    parser = build_parser()
    arguments = parser.parse_args()
    if arguments.version:
        from importlib.metadata import version

        print(f"shotsift {version('shotsift')}")
        sys.exit(0)
    if not arguments.command:
        parser.print_help(sys.stderr)
        sys.exit(2)
    from shotsift.cli.running import run_supervised

    run_supervised(arguments)
