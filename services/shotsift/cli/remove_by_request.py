"""Does `remove` through the API, which holds it to what the operator has allowed."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shotsift.cli.confirming import ask, is_surprising
from shotsift.cli.intakes import open_intake
from shotsift.cli.text import say
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, NotFoundError

if TYPE_CHECKING:
    from shotsift.client.calls.intake import IntakeCalls, Removal

# Each is a name to show, and the arguments by which the client takes it.
Targets = dict[str, dict[str, Any]]


def remove_by_request(arguments: Namespace, settings: Settings) -> int:
    if arguments.expired:
        raise BadInputError(
            "--expired works on the index itself, so it takes no --server or --stop"
        )
    if not (settings.server or arguments.stop or arguments.forget):
        raise BadInputError("without --server, --id is only for --stop and --forget")
    targets: Targets = {path: {"path": path} for path in arguments.paths}
    for key in ("channel", "id"):
        targets |= {value: {key: value}} if (value := vars(arguments)[key]) else {}
    if not settings.server:
        # Whoever can open the index may stop any request.
        settings = replace(settings, allow_folders=(Path("/"),))
    with open_intake(settings) as calls:
        if not (arguments.stop or arguments.forget):
            return _erase(calls, targets, arguments.yes)
        change = calls.stop_source if arguments.stop else calls.forget_source
        for target in targets.values():
            for intake in change(**target):
                name = intake.channel if intake.kind == "feed" else intake.source
                outcome = intake.state if arguments.stop else "taken off the list"
                say(f"{name}: {outcome}; its shots stay")
    return 0


def _erase(calls: "IntakeCalls", targets: Targets, is_confirmed: bool) -> int:
    """Tries them all first, so that one which is refused leaves the others as they were."""
    plans: dict[str, Removal] = {}
    for name, target in targets.items():
        try:
            plans[name] = calls.remove_source(**target, dry_run=True)
        except NotFoundError as error:
            say(f"error: {error}")
    before = max((plan.sources_before for plan in plans.values()), default=0)
    sources = min(sum(plan.sources for plan in plans.values()), before)
    # The root is what "$UNSET/" gives.
    named = 0 if "/" in targets else len(targets)
    if not is_confirmed and is_surprising(sources, before, named):
        ask(sources, before, sum(plan.shots for plan in plans.values()))
    for name, plan in plans.items():
        try:
            gone = calls.remove_source(
                **targets[name], max_shots=None if is_confirmed else plan.shots
            )
        except NotFoundError:
            continue  # It was under an earlier path.
        count = gone.sources + gone.sources_with_copies
        say(f"{name}: sources removed: {count}, with {gone.shots:,} shots")
    return int(len(plans) < len(targets))
