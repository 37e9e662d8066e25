"""Runs a command in the test's own process."""

from shotsift.cli.parser import build_parser
from shotsift.cli.running import run_command


def main(argv):
    """Returns the command's exit status."""
    return run_command(build_parser().parse_args(argv))
