"""Picks, exports and in and out points on the page."""

import csv
import io

import av
import duckdb
import opentimelineio as otio
from clips import COLOURS
from playwright.sync_api import expect
from test_browse import GUIDE


def saved(page, label, within=None):
    with page.expect_download() as download:
        (within or page).get_by_role("button", name=label, exact=True).click()
    return download.value.path()


def rows(page):
    return [*csv.DictReader(io.StringIO(saved(page, "CSV").read_text("utf-8-sig")))]


def colours_of(path):
    """Gives each frame's main colour by its initial. There are ten frames a second."""
    with av.open(str(path)) as mp4:
        means = (frame.to_ndarray(format="rgb24").mean((0, 1)) for frame in mp4.decode(video=0))
        return "".join([*COLOURS][mean.argmax()][0] for mean in means)


def test_an_export_is_of_the_hits_on_the_screen(newsroom, page, tmp_path):
    (tmp_path / "guide.xml").write_text(GUIDE.replace("News", "=News &amp; more"))
    newsroom.client.import_guide(tmp_path / "guide.xml")
    page.goto(f"{newsroom.url}?q=fire&channel=One")
    expect(page.locator(".card")).to_have_count(9)
    page.locator(".export summary").click()
    matches = rows(page)
    assert [float(row["confidence"]) > 0.5 for row in matches] == [True] * 3
    assert {row["title"] for row in matches} == {"'=News & more"}
    titles = duckdb.execute("select title from read_parquet(?)", [str(saved(page, "Parquet"))])
    assert titles.fetchall() == [("=News & more",)] * 3
    page.get_by_label("What to export").select_option("weak")
    assert len(rows(page)) == 9
    page.get_by_label("What to export").select_option("all")
    assert rows(page) == matches
    expect(page.locator(".export .outcome")).to_contain_text("weak hits left out: 6")
    assert saved(page, "Contact sheet").read_bytes().startswith(b"\xff\xd8")
    for label, adapter in [("OTIO", "otio_json"), ("FCP XML", "fcp_xml")]:
        text = saved(page, label).read_text()
        assert len(otio.adapters.read_from_string(text, adapter).video_tracks()[0]) == 3
        assert "=News &" in text
    edl = saved(page, "EDL").read_text()
    assert edl.count("FROM CLIP NAME") == edl.count("=News & more") == 3

    # While the next search runs, the last one's hits are still there, and must not be exported.
    held = []
    page.route("**/api/Search", lambda route: held.append(route), times=1)
    page.locator("#query").fill("giraffe")
    with page.expect_request("**/api/Search"):
        page.keyboard.press("Enter")
    page.get_by_role("button", name="CSV").dispatch_event("click")
    expect(page.locator(".export .outcome")).to_contain_text("The search has changed")
    held[0].continue_()
    expect(page.get_by_label("What to export")).to_contain_text("Matches on this page (0)")
    expect(page.get_by_role("button", name="CSV")).to_be_disabled()


def test_picks_outlast_searches_and_reloads_and_make_a_supercut(newsroom, page):
    for query, channel in [("sea", "Two"), ("said:storms", "One"), ("forest", "Two")]:
        page.goto(f"{newsroom.url}?q={query}&channel={channel}")
        page.locator(".card .pick").first.click()
    page.reload()
    expect(page.locator(".card .pick").first).to_have_attribute("aria-pressed", "true")
    page.get_by_text("Export (3 picked)").click()
    page.locator(".picks li").last.get_by_role("button", name="Earlier").click()
    assert [row["quote"] for row in rows(page)] == ["", "", "**Storms** shut the port."]
    supercut = saved(page, "Supercut")
    assert colours_of(supercut) == "b" * 20 + "g" * 20 + "b" * 20
    with av.open(str(supercut)) as mp4:
        cues = [(p.pts * p.time_base, bytes(p)[2:]) for p in mp4.demux(subtitles=0) if p.size > 2]
        assert (cues, len(mp4.streams.audio)) == ([(4.5, b"Storms shut the port.")], 1)
    page.get_by_label("What the Parquet file holds").select_option("text")
    said = duckdb.execute("select said from read_parquet(?)", [str(saved(page, "Parquet"))])
    assert said.fetchall()[2] == ("Storms shut the port.",)
    page.get_by_role("button", name="Clear picks").click()
    expect(page.locator(".picks li")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    page.locator(".picks li").first.get_by_role("button", name="Drop").click()
    expect(page.locator(".export summary")).to_have_text("Export (2 picked)")


def test_in_and_out_points_on_the_timeline_and_in_the_player(newsroom, page):
    page.goto(f"{newsroom.url}?view=browse&on=One&day=2026-03-04")
    shots, cut = page.locator("#view .shot"), page.locator("#view .cut")
    shots.nth(5).locator(".point-in").click()
    shots.nth(4).locator(".point-out").click()
    expect(cut).to_contain_text("must come after")
    shots.nth(7).locator(".point-out").click()
    page.reload()
    expect(page.locator(".in-cut")).to_have_count(3)
    cut.get_by_label("Out point").fill("18:01:03")
    assert colours_of(saved(page, "Download cut")) == "b" * 40 + "r" * 10
    expect(cut).to_contain_text("48 s from")
    cut.get_by_role("button", name="Clear points").click()

    # A file that was restored or had its mode changed still plays.
    (newsroom.files / "evening.mp4").chmod(0o640)
    player = page.locator("#player")
    for number, seconds, key in [(0, 1.5, "i"), (1, 0.5, "o")]:
        shots.nth(number).locator(".thumb").click()
        expect(player.locator("video")).to_have_js_property("readyState", 4)
        player.locator("video").evaluate(
            "(video, at) => (video.pause(), (video.currentTime = at))", seconds
        )
        page.keyboard.press(key)
        if key == "i":
            page.keyboard.press("Escape")
    expect(player.locator(".cut")).to_contain_text("1.00 s of One")
    assert colours_of(saved(page, "Download cut", player)) == "r" * 5 + "g" * 5


def test_a_live_channel_is_cut_by_time_and_its_day_exported(newsroom, page):
    newsroom.wait_for_live_shots(3)
    page.goto(f"{newsroom.url}?view=browse&on=Live")
    shots = page.locator("#view .shot")
    shots.nth(0).locator(".point-in").click()
    shots.nth(1).locator(".point-out").click()
    colours = colours_of(saved(page, "Download cut"))
    assert colours == "r" * (len(colours) // 2) + "g" * (len(colours) // 2) != ""
    page.locator(".export summary").click()
    page.get_by_label("What to export").select_option("all")
    page.get_by_label("What the Parquet file holds").select_option("embeddings")
    path = str(saved(page, "Parquet"))
    found = duckdb.execute("select channel, len(embeddings[1]) from read_parquet(?)", [path])
    assert set(found.fetchall()) == {("Live", 768)}

    page.get_by_role("link", name="All channels and files").click()
    page.get_by_role("link", name="loose.mp4").click()
    page.get_by_label("What to export").select_option("all")
    found = duckdb.execute("select source from read_parquet(?)", [str(saved(page, "Parquet"))])
    assert found.fetchall() == [(str(newsroom.files / "loose.mp4"),)] * 2
