"""Lists past alerts by story, and marks false ones."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from shotsift.cli.connection import open_api
from shotsift.cli.fitting import print_fitted
from shotsift.cli.hits import PLACE_COLUMNS, place_cells, quote_cell, spare_columns
from shotsift.cli.options import INDEX, SERVER, add_json, add_period, add_repeatable, add_settings
from shotsift.cli.standing_queries import alert_id
from shotsift.cli.text import printable, say
from shotsift.client.alert_results import Story, StoryAlert
from shotsift.client.calls.alerts import AlertCalls
from shotsift.client.plain import to_json
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift stories --name fires --channel news --since yesterday
shotsift stories --story 1772647200000000
shotsift stories --mark-false 1772647200000000
"""

_HELD = {None: "", "quiet_time": "held for quiet time", "like_false": "held as like a false one"}


def add_arguments(parser: ArgumentParser) -> None:
    add_repeatable(parser, "--name", "NAME", "only this standing query's")
    add_repeatable(parser, "--channel", "NAME", "only those with a shot on this channel")
    add_period(parser)
    text = "only the false stories, or only the others"
    parser.add_argument("--false", action=BooleanOptionalAction, help=text)
    parser.add_argument(
        "--limit", type=int, default=24, metavar="N", help="up to 200 (default: 24)"
    )
    parser.add_argument("--cursor", type=alert_id, metavar="ID", help="go on from the last page")
    actions = parser.add_mutually_exclusive_group()
    for flag, text in {
        "--story": "list all of this story's alerts",
        "--mark-false": "mark this alert as false, so that its query holds back those like it",
        "--unmark": "take that mark back",
    }.items():
        actions.add_argument(flag, type=alert_id, metavar="ID", help=text)
    add_json(parser, "print an object a line")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    with open_api(settings) as api:
        alerts, is_json = AlertCalls(api), arguments.format == "json"
        if arguments.mark_false is not None or arguments.unmark is not None:
            marked = arguments.mark_false or arguments.unmark or 0
            done = alerts.mark_false(marked, undo=arguments.unmark is not None)
            print(to_json(done) if is_json else printable(done.effect))
        elif arguments.story is not None:
            _print_alerts([*alerts.story_alerts(arguments.story)], is_json)
        else:
            page = alerts.stories(
                [*map(printable, arguments.name)],
                channels=[*map(printable, arguments.channel)],
                since=arguments.since,
                until=arguments.until,
                is_false=arguments.false,
                limit=arguments.limit,
                cursor=arguments.cursor,
            )
            _print_stories(page.stories, is_json)
            if page.next_cursor:
                say(f"for older stories, add --cursor {page.next_cursor}")
    return 0


def _print_stories(stories: list[Story], is_json: bool) -> None:
    if not stories:
        say("no story was found")
    elif is_json:
        print("\n".join(map(to_json, stories)))
    else:
        header = ["name", "confidence", "alerts", "state", "story", "alert"]
        _print_table(header, [*map(_story_row, stories)], [story.lead for story in stories])


def _print_table(header: list[str], rows: list[list[str]], alerts: list[StoryAlert]) -> None:
    """Adds each row's shot. `--story` and `--mark-false` take the ids, so those always stay."""
    hits = [alert.hit for alert in alerts]
    rows = [[*row, *place_cells(hit), quote_cell(hit)] for row, hit in zip(rows, hits, strict=True)]
    optional = ["end", *spare_columns(hits), "shot", "alerts"]
    below = ["state", "story", "quote"]
    print_fitted([*header, *PLACE_COLUMNS, "quote"], rows, optional=optional, below=below)


def _story_row(story: Story) -> list[str]:
    hit, held = story.lead.hit, story.held_quiet + story.held_like_false
    states = {"false": story.is_false, f"{held} held": held, "query deleted": story.query_deleted}
    return [
        story.name,
        f"{hit.confidence:.2f}",
        str(story.size),
        ", ".join(state for state, holds in states.items() if holds),
        str(story.story_id),
        str(story.lead.alert_id),
    ]


def _print_alerts(alerts: list[StoryAlert], is_json: bool) -> None:
    if is_json:
        print("\n".join(map(to_json, alerts)))
        return
    rows = [
        [
            f"{alert.hit.confidence:.2f}",
            "false" if alert.marked_false else _HELD[alert.held],
            str(alert.alert_id),
        ]
        for alert in alerts
    ]
    _print_table(["confidence", "state", "alert"], rows, alerts)
