"""Standing queries and stories in a browser and on the command line, with a live channel."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from deployment import eventually
from playwright.sync_api import expect
from test_stories import alert_of, fill

from shotsift.alerts.log import AlertLog
from shotsift.app.storage import open_catalog
from shotsift.core.errors import ExistsError
from shotsift.v1.query_pb2 import HELD_TOO_SHORT


@pytest.fixture
def client(newsroom):
    yield newsroom.client
    for query in newsroom.client.queries():
        newsroom.client.delete_query(query.name)


def names(client):
    return [query.name for query in client.queries()]


def alert_log(newsroom, settings):
    stored = replace(settings, data=Path(newsroom.environment["SHOTSIFT_DATA"]))
    return closing(AlertLog(open_catalog(stored, "alerts", create=True)))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_saving_editing_and_deleting_lose_nobodys_work(page, newsroom, client):
    client.save_query("Top story", "said:election", folders=newsroom.files)
    page.goto(f"{newsroom.url}/?q=fire&channel=Two")
    press(page, "Alert me…")
    page.get_by_label("Name this alert").fill("top  story")
    page.get_by_label("Least duration").fill("4")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("already a standing query 'Top story'")
    expect(page.get_by_label("Replace the query")).not_to_be_checked()
    page.get_by_label("Name this alert").fill("Fires")
    press(page, "Save")
    expect(page.locator("#message")).to_contain_text("Saved “Fires”, read as fire")
    assert client.queries()[0].min_seconds == 4
    press(page, "Alert me…")
    page.get_by_label("Name this alert").fill("fires")
    press(page, "Save")
    page.get_by_label("Replace the query").check()
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert [(q.name, q.channels, q.min_seconds) for q in client.queries()] == [
        ("fires", ["Two"], 0),
        ("Top story", [], 0),
    ]

    page.get_by_role("link", name="Alerts").click()
    press(page, "Edit Top story")
    page.get_by_label("Quiet time").fill("10")
    client.edit_query("Top story", name="Votes", query="said:vote")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Someone has just changed this query")
    expect(page.get_by_label("Query", exact=True)).to_have_value("said:vote")
    assert client.queries()[1].quiet_seconds == 0
    press(page, "Save")
    expect(page.get_by_role("row", name="Votes")).to_contain_text("quiet for 10 min")
    edited = client.queries()[1]
    assert (edited.query, edited.folders) == ("said:vote", [str(newsroom.files)])

    client.save_query("w" * 300, " or ".join(f"said:{'long' * 9}{n}" for n in range(30)))
    expect(page.get_by_role("row", name="www")).to_be_visible()
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        expect(page.get_by_role("button", name="Delete fires")).to_be_in_viewport(ratio=1)
    place = page.get_by_role("button", name="Delete fires").bounding_box()
    for _ in range(2):
        page.mouse.dblclick(place["x"] + 9, place["y"] + 9)
        expect(page.get_by_role("button", name="Undo fires")).to_be_visible()
    assert names(client) == ["Votes", "w" * 300]
    press(page, "Undo fires")
    expect(page.get_by_role("button", name="Edit fires")).to_be_visible()
    client.delete_query("Votes")
    expect(page.get_by_role("row", name="Votes")).to_be_hidden()


def test_a_story_is_news_each_time_it_sends_and_can_be_marked_false(page, newsroom, client):
    client.save_query("Colours", "fire or forest or sea", channels="Live")
    unread, view = page.locator("#unread"), f"{newsroom.url}/?view=alerts"
    expect(unread).to_have_text("1")
    page.get_by_role("link", name="Alerts").click()
    expect(page.locator(".card .tag")).to_have_text("New")
    expect(unread).to_be_hidden()
    page.get_by_role("link", name="Search").click()
    expect(unread).to_have_text("1")
    assert len(client.stories("Colours").stories) == 1

    client.edit_query("Colours", quiet_seconds=600)
    page.goto(view)
    expect(page.locator(".card")).to_contain_text("in quiet time")
    client.edit_query("Colours", channels="Two")  # The card now holds still.
    page.locator(".card summary").click()
    expect(page.locator(".card .airing").first).to_contain_text("quiet")
    page.get_by_role("button", name="Mark false").dblclick()
    expect(page.locator("#message")).to_contain_text("now holds back shots that look like this")
    expect(page.locator(".card:has(.false)")).to_contain_text("Not false")
    expect(page.get_by_role("row", name="Colours")).to_contain_text("1 false mark")
    page.get_by_text("1 false mark").click()
    # The next match that looks different is news, and does not hide in the false story.
    client.edit_query("Colours", channels="Live")
    expect(page.locator(".card:not(:has(.false)) .badge").first).to_have_text("New")
    client.edit_query("Colours", channels="Two")
    page.get_by_label("Stories to show").select_option("Only false")
    expect(page.locator(".card")).to_have_count(1)
    (story,) = client.stories(is_false=True).stories
    client.mark_false(story.lead, undo=True)
    expect(page.get_by_text("None passes these filters")).to_be_visible()

    client.delete_query("Colours"), client.save_query("Colours", "said:colour")
    page.goto(view)
    expect(page.locator(".card").first).to_contain_text("query deleted")
    page.get_by_label("Stories of").select_option("Colours")
    expect(page.locator(".card")).to_have_count(0)


def test_a_stronger_match_is_a_story_of_its_own_once_it_has_lasted(
    page, newsroom, client, settings
):
    client.save_query("Blaze", "fire or forest or sea", channels="Two", min_seconds=3600)
    weak = alert_of("Blaze", "Live", 0)
    weak.query_id, weak.hit.confidence = client.queries()[0].query_id, 0.55
    weak.hit.aired_at.GetCurrentTime()
    with alert_log(newsroom, settings) as log:
        fill(log, [(weak, None)])
        client.edit_query("Blaze", channels="Live")
        eventually(lambda: log.latest()[-1].held == HELD_TOO_SHORT)
    page.get_by_role("link", name="Alerts").click()
    page.get_by_label("Stories of").select_option("Blaze")
    expect(page.locator(".card")).to_have_count(1)
    press(page, "Edit Blaze")
    page.get_by_label("Least duration").fill("3")
    press(page, "Save")
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator(".card .badge").first).to_have_text("New")
    assert client.stories("Blaze").stories[0].lead.hit.confidence > 0.9


def test_old_stories_are_paged_and_filtered_on_every_interface(page, newsroom, client, settings):
    server = ["--server", newsroom.grpc]
    newsroom.run("watch", "said:helicopter", "--name=Helicopters", "--save", *server)
    refused = newsroom.run("watch", "said:jet", "--name=helicopters", "--save", status=1)
    assert "'Helicopters'" in refused.stderr and "--replace" in refused.stderr
    with pytest.raises(ExistsError):
        client.save_query("helicopters", "said:jet")
    newsroom.run("watch", "--edit=helicopters", "--name=Air", "--quiet-time=10m")
    (query,) = client.queries()
    assert (query.name, query.query, query.quiet_seconds) == ("Air", "said:helicopter", 600)

    alerts = [alert_of("Air", "Two" if n else "One", 60 * n) for n in range(450)]
    for alert in alerts:
        alert.query_id = query.query_id
    with alert_log(newsroom, settings) as log:
        fill(log, [(alert, None) for alert in alerts])
    expect(page.locator("#unread")).to_have_text("99+")
    page.get_by_role("link", name="Alerts").click()
    expect(page.locator("#unread")).to_be_hidden()
    press(page, "Older")
    expect(page.locator(".card").first).to_contain_text("19:05:00")
    expect(page.locator(".card .badge")).to_have_count(24)
    page.get_by_label("Stories of").select_option("Air")
    page.locator("#view").get_by_label("Time", exact=True).click()
    page.locator("#view input[type=datetime-local]").last.fill("2026-03-04T12:03")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(3)
    page.locator("#view").get_by_label("Channels").click()
    page.locator("#view").get_by_label("One", exact=True).check()
    expect(page.locator(".card")).to_have_text([re.compile("no picture.*12:00:00")])

    oldest = alerts[0].alert_id
    assert "no longer has the shot" in newsroom.run("stories", "--mark-false", oldest).stdout
    (story,) = newsroom.objects("stories", "--name=Air", "--false", "--channel=one", *server)
    assert story["story_id"] == oldest
    eventually(lambda: not page.locator(".card").count())
