"""The entry point: reads the settings, runs one command, and turns errors into messages."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from shotsift.app.settings import load_settings
from shotsift.cli.arguments import build_parser
from shotsift.cli.text import say
from shotsift.core.errors import ShotsiftError


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"shotsift {version('shotsift')}")
        return 0
    if not arguments.command:
        parser.print_help(sys.stderr)
        return 2
    logging.basicConfig(format="warning: %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    try:
        settings = load_settings(vars(arguments), os.environ)
        if settings.threads:
            os.environ["OMP_NUM_THREADS"] = str(settings.threads)
        status: int = importlib.import_module(
            f"shotsift.cli.{arguments.command.replace('-', '_')}"
        ).run(arguments, settings)
    except ShotsiftError as error:
        say(f"error: {error}", lines=True)
        return 1
    return status


def run() -> NoReturn:
    """`main` as a process."""
    # NumPy's products are small here, and its idle threads would spin on the model's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # After an encoding, torch's threads would spin for 5 ms on the cores that the search needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    # Otherwise describing a thousand hits, or importing torch, sets off whole collections.
    gc.set_threshold(50_000)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = main()
        sys.stdout.flush()
    except KeyboardInterrupt:
        say("stopped")
        status = 130
    except BrokenPipeError:
        status = 141
    except OSError as error:
        say(f"error: {error}")
        status = 1
    # All is durable by now, and unloading torch would take most of a second.
    os._exit(status)
