"""Quotes, the player's transcript and the counts of text, in headless Chromium and elsewhere."""

import csv
import json
from datetime import UTC, datetime

import pytest
from commands import main
from numbered import full_pass, numbered
from playwright.sync_api import expect
from test_page import HOSTILE, ask, first_card
from texts import caption, service_of, serving, spoken, store, written

from shotsift.alerts.alerter import Alerter
from shotsift.app.storage import open_index
from shotsift.cli.watch import _line
from shotsift.client import Client
from shotsift.client.plain import to_json
from shotsift.config.settings import Settings
from shotsift.query.standing import StandingQueries

LINES = [
    spoken(0.5, "Good evening."),
    spoken(2, "The 🏦 bank has left its interest rates alone."),
    spoken(9, f"{HOSTILE} More later."),
    written(3, 8, "RATES HELD"),
    caption(10, 11, "Bonsoir", "fr"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    source, _ = full_pass(numbered(folder / "a.mp4", 12))
    facts = {"channel": "One", "aired_at": datetime(2026, 3, 4, 12, tzinfo=UTC)}
    lags = {"extractor": 0, "speech": 7, "screen-text": 2, "indexer": 0}
    settings = Settings(data=folder / "index")
    with open_index(settings, create=True) as index:
        store(index, LINES, [0, 1, 2, 3, 6, 8, 10, 12], locations=source.locations, **facts)
        store(index, [], [0, 1], source="b")
        assert len(index.snapshot().segments) > 2
        with service_of(settings, index, lags.copy) as service, serving(service) as site:
            site.service, site.index = service, index
            yield site


@pytest.fixture
def page(browser, site):
    with browser.new_context(timezone_id="UTC", locale="en-GB") as context:
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        # So that the video moves only when it is sought.
        page.add_init_script("addEventListener('play', (event) => event.target.pause(), true)")
        page.goto(site.url)
        yield page
        assert not problems and page.title() == "shotsift"


def test_the_player_starts_at_the_words_and_its_transcript_follows_and_seeks(page):
    ask(page, 'said:"interest rates"')
    expect(first_card(page).locator(".quote")).to_have_text(
        "The 🏦 bank has left its interest rates alone.Speech · 12:00:05"
    )
    expect(first_card(page).locator("mark")).to_have_text("interest rates")
    expect(first_card(page).locator(".bars")).to_have_text('said:"interest rates"')
    first_card(page).locator(".thumb").click()
    video, said = page.locator("video"), page.get_by_role("group", name="Said")
    # The shot is from 3 s to 6 s, and the sentence ends after it.
    expect(video).to_have_js_property("duration", 3.48)
    # It starts 1.5 s before the words.
    assert video.evaluate("video => video.currentTime") == pytest.approx(0.5, abs=0.4)
    expect(said.locator(".now mark")).to_have_text("interest rates")
    expect(said).not_to_contain_text("RATES HELD")
    expect(page.get_by_role("group", name="On screen").locator(".now")).to_contain_text(
        "RATES HELD"
    )

    said.get_by_text(HOSTILE).click()
    expect(page.locator(".now")).to_have_text([f"12:00:09{HOSTILE} More later.Speech"])
    video.evaluate("video => { video.currentTime = 1.5 }")
    expect(said.locator(".now").last).to_contain_text("BonsoirCaptions fr")
    clip = video.get_attribute("src")
    said.get_by_text(HOSTILE).click()
    expect(said.locator(".now")).to_have_count(1)
    assert video.get_attribute("src") == clip


def test_screen_text_is_not_shown_as_said_and_the_pipeline_counts_it(page):
    ask(page, "podium")
    expect(page.get_by_text("On screen: RATES HELD").first).to_be_visible()
    assert "HELD" not in "".join(page.locator(".said").all_inner_texts())
    ask(page, "text:hel*")
    expect(first_card(page).locator(".quote")).to_contain_text("RATES HELDOn screen")
    page.get_by_role("link", name="Pipeline").click()
    expect(page.get_by_role("row", name="Transcribes sound")).to_contain_text("speech7")
    expect(page.get_by_role("row", name="Screen text")).to_contain_text("787%")


def test_the_commands_and_exports_have_the_quote(site, capsys, tmp_path):
    def run(*arguments):
        assert main([*map(str, arguments), "--server", site.grpc]) == 0
        return capsys.readouterr().out

    search, sentence = ("search", 'said:"interest rates"'), "left its **interest rates** alone."
    assert f"speech: The 🏦 bank has {sentence}" in run(*search)
    assert 'said:"rates bank"~5 1.00' in run("search", 'said:"rates bank"~5')
    hit = json.loads(run(*search, "--json"))
    (quote,) = hit["quotes"]
    assert [quote["text"][slice(*mark)] for mark in quote["marks"]] == ["interest rates"]
    assert (quote["marked"], quote["aired_at"]) == (5, "2026-03-04T12:00:05.000Z")
    assert (hit["captions"], [line["text"] for line in hit["screen_text"]]) == ([], ["RATES HELD"])
    assert "on screen" in run("show", hit["shot_id"])
    for suffix in ("csv", "otio", "edl"):
        run(*search, "--export", tmp_path / f"list.{suffix}")
        assert sentence in (tmp_path / f"list.{suffix}").read_text()
    (row,) = csv.DictReader((tmp_path / "list.csv").read_text().splitlines())
    assert (row["said"], row["screen_text"]) == (hit["speech"][0]["text"], "RATES HELD")


def test_an_alert_has_its_quote(site, page):
    with Client(site.grpc) as client:
        client.save_query("strikes", "said:strike")
        store(site.index, [spoken(0, "The strike is over.")], [0, 2], source="c")
        Alerter(
            site.index, site.service.alerts, StandingQueries(site.service.engine.planner)
        ).step()
        alert = next(client.watch(after=0))
    assert _line(alert).endswith("0:00:00.50 speech: The **strike** is over.")
    assert json.loads(to_json(alert))["hit"]["quotes"][0]["marks"] == [[4, 10]]
    page.get_by_role("link", name="Alerts").click()
    expect(first_card(page).locator("mark")).to_have_text("strike")
    # The long note on missing text wraps, and so leaves room for the button.
    page.set_viewport_size({"width": 900, "height": 700})
    expect(page.get_by_role("row", name="strikes")).to_contain_text("is unknown")
    expect(page.get_by_role("button", name="Delete strikes")).to_be_in_viewport()
