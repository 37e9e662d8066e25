"""Reads the settings, runs one command, and turns the way it ends into a message and a status."""

import importlib
import logging
import os
import sys
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from shotsift.cli.parser import module_of
from shotsift.cli.text import say
from shotsift.core.errors import ShotsiftError
from shotsift.runtime import supervisor

# A job runner must not take a segmenter that was stopped with files left for one that is done.
TRY_AGAIN = 75
_INTERRUPTED = 130
_SERVICES = ("serve", "segmenter", "extractor", "indexer", "query")


class _PlainLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A log that cannot be written must not stop the work.
            say(f"{record.levelname.lower()}: {self.format(record)}", lines=True)


def run_command(arguments: Namespace) -> int:
    from shotsift.config.settings import load_settings

    logging.basicConfig(format="%(message)s", handlers=[_PlainLines()])
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    # Its warning about a malformed header quotes a feed's or a webhook's whole address.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    try:
        settings = load_settings(vars(arguments), os.environ)
        if settings.threads:
            os.environ["OMP_NUM_THREADS"] = str(settings.threads)
        status: int = importlib.import_module(module_of(arguments.command)).run(arguments, settings)
    except ShotsiftError as error:
        if not supervisor.has_logged(error):
            say(f"error: {error}", lines=True)
        return 1
    return status


def run_supervised(arguments: Namespace) -> NoReturn:
    """Runs the command, and ends the process."""
    status = 1
    try:
        try:
            supervisor.install(lambda: _exit(_status_when_stopped(arguments)))
            status = run_command(arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            status = _status_when_stopped(arguments)
        except BrokenPipeError:
            status = 141
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else 1
        except Exception as error:
            status = 1
            supervisor.fail(error)
            sys.stdout.flush()
    finally:
        _exit(status)


def _status_when_stopped(arguments: Namespace) -> int:
    if arguments.command in _SERVICES:
        return TRY_AGAIN if arguments.command == "segmenter" and arguments.sources else 0
    if not supervisor.has_failed():
        say("stopped")
    return _INTERRUPTED


def _exit(status: int) -> NoReturn:
    # All is durable by now, and unloading torch would take most of a second.
    os._exit(1 if supervisor.has_failed() else status)
