"""The airtime view and the programme guide, in a browser."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest
from newsroom import opened
from playwright.sync_api import expect
from test_guide import guide, programme

BARS = """plot => [...plot.querySelector('.matched').getAttribute('d')
    .matchAll(/M(\\S+) 1h([^v]+)/g)]
    .map(([, left, width]) => (+left + width / 2) / plot.viewBox.baseVal.width)"""


def cells(page, table):
    return [row.split("\t") for row in page.locator(f"{table} tbody tr").all_inner_texts()]


def shown_with(page, url, rows):
    """Opens the view on an answer that would take months of video."""
    fields = "channel", "start", "matched_seconds", "indexed_seconds"
    answer = {"rows": [dict(zip(fields, row, strict=True)) for row in rows], "notes": [], "csv": ""}
    page.route("**/api/GetAirtime", lambda route: route.fulfill(json=answer))
    page.goto(f"{url}/?view=airtime&q=fire")
    expect(page.get_by_text("Times with a match")).to_be_visible()


def test_several_channels_are_compared(page, newsroom):
    page.goto(f"{newsroom.url}/?view=airtime&q=fire&channel=One&channel=two&channel=Idle")
    expect(page.locator(".timechart")).to_have_count(2)
    assert cells(page, ".comparison") == [
        ["One", "0:00:06", "0:00:18", "33.3%"],
        ["Two", "0:00:04", "0:00:08", "50.0%"],
        ["Idle", "\u2013", "Nothing", "\u2013"],
    ]
    plot = page.locator(".timechart svg").first
    assert plot.evaluate(BARS) == pytest.approx([0.5 / 14])
    plot.hover(position={"x": 20, "y": 20})
    expect(page.locator(".pointed").first).to_have_text("2026-03-04 18:00: 0:00:06 of 0:00:18")


def test_bars_stand_at_their_times_and_rounded_rows_add_up(page, newsroom):
    first = datetime(2026, 1, 1, tzinfo=UTC)
    hours = [0, 1, 2, 2400, 4799]
    starts = [(first + timedelta(hours=hour)).isoformat(timespec="minutes") for hour in hours]
    shown_with(page, newsroom.url, [("One", start, 1.6, 3600) for start in starts])
    bars = page.locator(".timechart svg").evaluate(BARS)
    assert bars == pytest.approx([(hour + 0.5) / 4800 for hour in hours])
    expect(page.get_by_text("0:00:08 matched, of 5:00:00")).to_be_visible()
    assert [row[2:] for row in cells(page, ".periods")] == [
        [f"0:00:0{seconds}", "1:00:00"] for seconds in (2, 1, 2, 1, 2)
    ]


def test_the_hour_that_comes_twice_says_which_it_is(browser, newsroom):
    hours = "01:00+02:00", "02:00+02:00", "02:00+01:00", "03:00+01:00"
    with opened(browser, newsroom.url, timezone_id="Europe/Paris") as page:
        shown_with(page, newsroom.url, [("One", f"2026-10-25T{hour}", 9, 9) for hour in hours])
        labels = [row[1].removeprefix("2026-10-25 ") for row in cells(page, ".periods")]
    assert labels == ["01:00", "02:00 (UTC+02:00)", "02:00 (UTC+01:00)", "03:00"]


def test_a_server_that_allows_nothing_offers_only_the_guide(page):
    page.get_by_role("link", name="Sources").click()
    expect(page.get_by_role("button", name="Add a source…")).to_be_disabled()
    expect(page.get_by_role("button", name="Programme guide")).to_be_enabled()
    expect(page.get_by_role("button", name="Remove by channel or path…")).to_be_hidden()
    for name in "folders", "hosts", "removal":
        expect(page.get_by_text(f"None. The operator can set --allow-{name}.")).to_be_visible()


def test_a_guide_is_uploaded_mapped_used_and_removed(page, newsroom):
    def upload(content):
        file = {"name": "tv.xml", "mimeType": "text/xml", "buffer": content}
        dialog.get_by_label("XMLTV file").set_input_files(file)
        dialog.get_by_role("button", name="Upload").click()

    def open_dialog():
        page.goto(f"{newsroom.url}/?view=sources")
        page.get_by_role("button", name="Programme guide").click()

    dialog = page.get_by_role("dialog", name="Programme guide")
    open_dialog()
    upload(b"<html></html>")
    expect(dialog.get_by_role("alert")).to_contain_text("not XMLTV")
    upload(guide(programme(0, 30, "<b>Evening</b> News")))
    expect(dialog.get_by_role("status")).to_contain_text("Took 1 programme.")
    expect(dialog.get_by_role("alert")).to_be_hidden()
    upload(gzip.compress(guide(programme(30, 60, "Weather"), programme(60, 90, "Late Show"))))
    expect(dialog.get_by_text("one.uk: 3 programmes")).to_be_visible()
    dialog.get_by_role("button", name="Map BBC One").click()
    page.get_by_label("Which of your channels").fill("One")
    page.keyboard.press("Enter")
    expect(dialog.get_by_text("gives titles to One")).to_be_visible()

    page.goto(f"{newsroom.url}/?q=fire&title=evening&repeats=apart")
    expect(page.locator(".card").first).to_contain_text("<b>Evening</b> News")
    page.get_by_role("link", name="Airtime").click()
    expect(page.get_by_text("0:00:04 matched, of 0:00:12")).to_be_visible()

    open_dialog()
    dialog.get_by_role("button", name="Map BBC One").click()
    page.get_by_label("Which of your channels").clear()
    page.keyboard.press("Enter")
    expect(dialog.get_by_text("is not in use")).to_be_visible()
    dialog.get_by_role("button", name="Remove BBC One").click()
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(dialog.get_by_text("There is no guide yet.")).to_be_visible()
    assert not newsroom.client.guide().channels
