"""The page in headless Chromium, and its routes, against `shotsift serve` with the real model."""

import io
import json
import socket
import subprocess
import time
from http.client import HTTPConnection
from types import SimpleNamespace

import av
import pytest
from deployment import REAL, eventually
from playwright.sync_api import expect
from test_banks import film

from shotsift.client import Client
from shotsift.media.demo_video import pan, photograph

TOKEN = "a-token-of-enough-length"
HOSTILE = '<img src=x onerror="document.title=1">'
expect.set_options(timeout=60_000)


def transport_stream(*names, codec="libx264"):
    """Two seconds of each photograph."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mpegts") as container:
        stream = container.add_stream(codec, 25, width=320, height=240, bit_rate=10**6)
        for picture in (p for name in names for p in pan(photograph(name), 50, (320, 240))):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode(None))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "none.toml").touch()
    place = ["--data", folder / "index", "--config", folder / "none.toml"]
    (folder / "one.ts").write_bytes(
        transport_stream("coffee", "rocket", "brick", codec="mpeg2video")
    )
    (folder / "one.srt").write_text("1\n00:00:02,500 --> 00:00:03,500\n=Lift off & away\n")
    film(folder / "two.mp4", "coins", "camera", "coins", "astronaut")
    for name, channel, day in [("one.ts", "One", 4), ("two.mp4", HOSTILE, 5)]:
        facts = ["--channel", channel, f"--aired-at=2026-03-0{day}T12:00Z"]
        subprocess.run([*REAL, "index", folder / name, *facts, *place], check=True)
    with socket.create_server(("127.0.0.1", 0)) as feed:
        address = f"tcp://127.0.0.1:{feed.getsockname()[1]}"
        options = ["--channel=Live", "--record-hours=1", "--stall-seconds=600", f"--token={TOKEN}"]
        command = [*REAL, "serve", address, *options, "--grpc-port=0", "--http-port=0", *place]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                grpc, url = (server.stderr.readline().split()[-1] for _ in range(2))
                yield SimpleNamespace(url=url, grpc=grpc, feed=feed, folder=folder)
            finally:
                server.terminate()


@pytest.fixture
def page(browser, site):
    with browser.new_context(timezone_id="UTC", locale="en-GB") as context:
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        own = (site.url, "blob:", "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.goto(site.url)
        page.get_by_label("needs its token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".empty")).to_contain_text("shots")
        yield page
        assert not problems and "shotsift" in page.title()


def ask(page, query):
    page.get_by_label("Describe a shot").fill(query)
    with page.expect_response("**/api/Search"):
        page.keyboard.press("Enter")
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")


def choose_channel(page, name):
    page.get_by_label("Channels").click()
    page.get_by_label(name, exact=True).check()


def first_card(page):
    return page.locator(".card").first


def wait_until_playing(page):
    video = page.locator("video")
    eventually(lambda: video.evaluate("video => video.currentTime > 0 && video.videoWidth"), 30)
    return video


def test_search_complete_edit_filter_and_share(page):
    page.get_by_label("Describe a shot").fill("cup and spo")
    expect(page.locator("option[value='cup and spoon']")).to_be_attached()
    ask(page, "a cup with a spoon")
    expect(first_card(page)).to_contain_text("4 Mar 2026, 12:00:00")
    expect(first_card(page).locator(".bar")).to_have_count(2)
    expect(page.get_by_label("Read as")).to_have_value("cup and spoon")
    page.get_by_label("Read as").fill("coin")
    page.keyboard.press("Enter")
    expect(first_card(page)).to_contain_text(HOSTILE)
    first_card(page).get_by_text("2 airings").click()
    expect(first_card(page).locator(".airing")).to_have_count(2)

    choose_channel(page, "One")
    expect(page.get_by_text("No good match")).to_be_visible()
    page.get_by_label("Time", exact=True).click()
    page.get_by_label("From").fill("2026-03-05T00:00")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No shot matches")).to_be_visible()
    page.go_back()
    page.reload()
    expect(page.locator(".card")).to_have_count(3)
    expect(page.get_by_label("Channels")).to_have_text("One")
    ask(page, "cup and (")
    expect(page.get_by_role("alert")).to_contain_text("Nothing closes the parenthesis")


def test_mpeg2_plays_from_the_keyboard_with_its_neighbours(page):
    ask(page, 'said:"lift off"')
    expect(page.locator(".card")).to_have_count(1)
    first_card(page).locator(".thumb").focus()
    page.keyboard.press("Enter")
    assert wait_until_playing(page).evaluate("video => video.duration") == pytest.approx(2, abs=0.1)
    expect(page.locator("#player .strip img")).to_have_count(3)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#player h2")).to_contain_text("12:00:04")
    with page.expect_download() as clip:
        page.get_by_text("Download clip").click()
    with av.open(str(clip.value.path())) as container:
        assert len(list(container.decode(video=0))) == 50
    page.keyboard.press("Escape")
    with page.expect_download() as table:
        page.get_by_text("Export", exact=True).click()
        page.get_by_role("button", name="CSV").click()
    assert "'=Lift off & away" in table.value.path().read_text()


def test_the_player_shows_where_each_term_matched(page):
    ask(page, "spoon and not dog and indoors")
    first_card(page).locator(".thumb").click()
    where = page.locator(".where")
    expect(where.locator("label").first).to_contain_text("spoon")
    expect(where.locator("label").last).to_contain_text("dog (unwanted) no match")
    expect(where).to_contain_text("indoors: scored on the whole frame")
    box, picture = where.locator(".layer b").first, where.locator("img").first.bounding_box()
    assert picture["x"] < box.bounding_box()["x"] < picture["x"] + picture["width"]
    where.get_by_label("spoon").uncheck()
    expect(box).to_be_hidden()


def test_search_by_example_mark_and_save_a_concept(page, tmp_path):
    photograph("rocket").rotate(3).save(tmp_path / "example.png")
    page.locator("#picture").set_input_files(tmp_path / "example.png")
    expect(first_card(page)).to_contain_text("12:00:02")
    page.get_by_label("Search as").select_option("crop")
    expect(page.locator(".notes")).to_contain_text("taken as a crop")
    first_card(page).locator(".thumb").focus()
    for key in ("r", "ArrowRight", "w"):
        page.keyboard.press(key)
    expect(page.locator(".marks")).to_contain_text("1 marked right, 1 wrong")
    page.get_by_label("Repeats").select_option("apart")
    expect(page.locator(".card")).to_have_count(7)
    expect(page.locator(".marks")).to_contain_text("1 marked right, 1 wrong")
    shown = page.locator(".card").count()
    page.get_by_text("Refine").click()
    expect(page.locator(".card")).to_have_count(shown - 1)
    page.get_by_text("Save as concept").click()
    page.get_by_label("Name the new concept").fill("our launch")
    page.keyboard.press("Enter")
    expect(first_card(page).locator(".bars")).to_have_text("our launch")
    expect(first_card(page)).to_contain_text("12:00:02")
    first_card(page).get_by_text("Similar").click()
    expect(first_card(page).locator(".bars")).to_have_text("examples")


def test_a_live_alert_arrives_plays_and_counts_as_airtime(page, site):
    ask(page, "cat")
    page.get_by_text("Alert me").click()
    page.get_by_label("Name this alert").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("read as cat")
    with site.feed.accept()[0] as connection:
        stream = transport_stream("brick", "chelsea", "hubble_deep_field", "brick")
        for start in range(0, len(stream), step := len(stream) // 80):
            connection.sendall(stream[start : start + step])
            time.sleep(0.05)
        expect(page.locator("#unread")).to_have_text("1")
        page.get_by_role("link", name="Alerts").click()
        expect(page.locator(".card")).to_have_count(1)
        expect(first_card(page)).to_contain_text(f"{HOSTILE}Live")
        expect(first_card(page).locator(".look")).to_have_text("Unchecked")
        expect(page.locator("#unread")).to_be_hidden()
        first_card(page).locator(".thumb").click()
        wait_until_playing(page)
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Pipeline").click()
        expect(page.get_by_role("row", name="Live")).to_contain_text("on air")
    page.get_by_role("link", name="Airtime").click()
    expect(page.get_by_role("heading", name="Live: 0:00:02")).to_be_visible()


def test_a_dead_link_and_an_outage_say_what_to_do(page, site):
    page.goto(f"{site.url}/?q=cup&right=expired/1")
    page.get_by_text("Clear the examples and filters").click()
    expect(first_card(page)).to_be_visible()
    page.route("**/api/Watch", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("No alerts can arrive")


@pytest.mark.parametrize(
    ("route", "headers", "status"),
    [
        ("ListQueries", {}, 200),
        ("ListQueries", {"Authorization": "Bearer wrong"}, 401),
        ("ListQueries", {"Host": "elsewhere.example"}, 421),
        ("ListQueries", {"Origin": "http://elsewhere.example"}, 403),
        ("ListQueries", {"Sec-Fetch-Site": "same-site"}, 403),
        ("ListQueries", {"Content-Type": "text/plain"}, 415),
        ("Search", {"Content-Length": str(2**30)}, 413),
        ("Search", {}, 400),
        ("ExportClip", {}, 400),
        ("close", {}, 404),
    ],
)
def test_the_routes_let_in_only_what_they_should(site, route, headers, status):
    connection = HTTPConnection(site.url.removeprefix("http://"))
    usual = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    connection.request("POST", f"/api/{route}", "{}", usual | headers)
    assert connection.getresponse().status == status


def test_the_command_line_has_the_same_over_grpc(site, tmp_path):
    def run(*arguments):
        command = [*REAL, *map(str, arguments), "--server", site.grpc, "--token", TOKEN]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    with Client(site.grpc, token=TOKEN) as client:
        (hit,) = client.search("cup then rocket", limit=1, channels="One").hits
    assert (hit.start, hit.following[0].start) == (0, 2)
    assert json.loads(run("search", "--like", hit.shot_id, "--limit=1", "--json"))["start"] == 0
    assert "Lift off" in run("show", hit.shot_id)
    assert '"One","2026-03-04",2.0,6.0' in run(
        "airtime", "cup", "--by=day", "--time-zone=UTC", "--csv"
    )
    run("clip", hit.shot_id, tmp_path / "clip.mp4", "--margin=1")
    with av.open(str(tmp_path / "clip.mp4")) as container:
        assert len(list(container.decode(video=0))) == 75
    run("search", "cup", "--export", tmp_path / "list.edl")
    assert "one.ts" in (tmp_path / "list.edl").read_text()


def test_a_second_look_checks_hits_and_airtime(page):
    choose_channel(page, "One")
    ask(page, "rocket")
    page.get_by_label("Second look").select_option("5")
    expect(page.locator("#looking")).to_contain_text("Taking a second look")
    expect(page.locator(".look")).to_have_text(["Checked: a match", *["Checked: no match"] * 2])
    expect(page.locator("#looking")).to_be_hidden()
    thumbnail = first_card(page).locator("img").evaluate("image => image.src")
    page.get_by_role("link", name="Airtime").click()
    expect(page.locator(".correction")).to_contain_text("about 0:00:02 holds up")
    frame = page.request.get(thumbnail.replace("/thumbnail?", "/frame?frame=0&"))
    assert (frame.headers["frame-origin"], frame.body()[:2]) == ("decoded", b"\xff\xd8")
