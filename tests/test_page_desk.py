"""The page keeps a desk's work, and tells the truth about outages and sign-ins."""

import base64
import json
import re
import signal
from contextlib import contextmanager
from urllib.parse import urlsplit

from deployment import eventually
from newsroom import opened
from playwright.sync_api import expect
from texts import service_of, spoken, store

from shotsift.api.http.site import WebSite
from shotsift.app.storage import open_index
from shotsift.config.settings import Settings
from shotsift.runtime.http import serving_http
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.runtime.probes import Probes

MARCH = "until=2026-04-01T00:00:00.000Z"
TOKEN, OTHER_TOKEN = "a-token-of-enough-length", "another-token-of-enough-length"


@contextmanager
def site_of(api, token="", port=0):
    """Serves another page from this process, and gives its address."""
    listening = ListenOptions(token=token)
    probes = Probes(listening, Lifecycle())
    probes.site = WebSite(api, listening)
    with serving_http(listening, (port,), probes) as url:
        yield url


def settled(page):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")


def visit(page, address):
    """Goes there as Forward does, which costs less than loading the page again."""
    go = "to => { history.pushState(null, '', to); dispatchEvent(new Event('popstate')) }"
    page.evaluate(go, f"?{address}")
    settled(page)


def ask(page, query):
    page.get_by_label("Describe a shot").fill(query)
    page.keyboard.press("Enter")
    settled(page)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def mark(page, **cards):
    for verdict, numbers in cards.items():
        for number in numbers:
            page.locator(".card").nth(number).get_by_label(f"Mark {verdict}").click()


def hurry_until(page, is_done):
    """Moves the page's clock on, in place of waiting for its timers."""
    eventually(lambda: is_done() or page.clock.fast_forward(2000), 60)


def test_marks_outlast_reload_back_a_failed_refine_and_clear(page):
    visit(page, f"q=fire&{MARCH}")
    cards, bar = page.locator(".card"), page.locator(".marks")
    shown, place = cards.count(), cards.first.bounding_box()
    mark(page, right=[0, 1], wrong=[2])
    assert cards.first.bounding_box() == place
    page.reload()
    expect(bar).to_contain_text("2 marked right, 1 wrong")
    ask(page, "sea")
    expect(bar).to_be_hidden()
    page.go_back()
    expect(page.locator(".card [aria-pressed=true]")).to_have_count(3)

    page.route("**/api/Search", lambda route: route.abort(), times=1)
    press(page, "Refine")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(cards).to_have_count(shown)
    searches = []
    page.on("request", lambda sent: sent.url.endswith("/Search") and searches.append(sent))
    press(page, "Refine")
    expect(cards).to_have_count(shown - 1)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert len(searches) == 1 and page.url.count("right=") == 2

    mark(page, wrong=[shown - 2])
    press(page, "Clear")
    expect(bar).to_be_hidden()
    press(page, "Undo")
    expect(bar).to_contain_text("2 marked right, 2 wrong")


def test_back_and_reload_search_for_the_picture_of_that_address(page):
    def look(route):
        """Stands in for the model: a picture's bytes are a query."""
        request = route.request.post_data_json
        request["query"] = base64.b64decode(request.pop("examples")[0]["picture"]).decode()
        route.continue_(post_data=json.dumps(request))

    page.route("**/api/Search", look)
    found = page.locator(".card .bars").first
    for subject in ("fire", "sea"):
        picture = {"name": "same.png", "mimeType": "image/png", "buffer": subject.encode()}
        page.locator("#picture").set_input_files(picture)
        expect(found).to_have_text(subject)
    page.go_back()
    expect(found).to_have_text("fire")
    page.reload()
    expect(found).to_have_text("fire")
    visit(page, "picture=1-a-colleagues.png")
    expect(page.get_by_role("alert")).to_contain_text("does not have the search's picture")


def test_a_concept_replaces_another_only_when_asked_and_can_be_removed(page, newsroom):
    def bank_of_sea():
        return newsroom.client.concepts("sea")[0].bank

    built_in = bank_of_sea()
    visit(page, f"q=fire&{MARCH}")
    mark(page, right=[0, 1, 2])
    press(page, "Save as concept…")
    page.get_by_label("Name the new concept").fill("Sea")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"already finds a concept of the bank {built_in}")).to_be_visible()
    page.keyboard.press("Enter")  # A second Enter agrees to nothing.
    expect(page.get_by_role("dialog")).to_have_count(1)
    assert bank_of_sea() == built_in
    press(page, "Save")
    press(page, "Replace")
    expect(page.locator(".trained")).to_contain_text("'sea' is a trained concept")
    assert bank_of_sea() == "trained"

    page.get_by_role("link", name="See or remove").click()
    expect(page.get_by_role("row", name="Remove sea")).to_contain_text(f"({built_in})")
    page.set_viewport_size({"width": 390, "height": 660})
    expect(page.get_by_label("Remove sea", exact=True)).to_be_in_viewport(ratio=1)
    press(page, "Remove sea")
    press(page, "Remove")
    expect(page.get_by_text("There are none")).to_be_visible()
    page.get_by_label("A word").fill("sea")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="Used").first).to_contain_text(built_in)


def test_several_channels_a_period_and_a_title_filter_search_and_airtime(page, newsroom, tmp_path):
    newsroom.wait_for_live_shots(3)
    visit(page, "q=fire&sort=oldest&repeats=apart")
    channels = page.locator(".card b")
    page.get_by_label("Channels").click()
    for name in ("Two", "One"):
        page.get_by_label(name, exact=True).check()
    expect(channels).to_have_text(["One", "One", "One", "Two", "Two"])
    page.reload()
    expect(page.get_by_label("Channels")).to_have_text("Two, One")
    page.get_by_role("link", name="Airtime").click()
    expect(page.locator("#view")).to_contain_text("0:00:10 matched")
    page.go_back()

    page.get_by_label("Time", exact=True).click()
    page.get_by_label("From").fill("2026-03-05T00:00")
    page.keyboard.press("Enter")
    expect(channels).to_have_text(["Two", "Two"])
    press(page, "Any time")
    expect(channels).to_have_count(5)

    times = 'start="20260305070000 +0000" stop="20260305080000 +0000"'
    listing = f'<programme {times} channel="Two"><title>&lt;b>Early&lt;/b> News</title></programme>'
    (guide := tmp_path / "guide.xml").write_text(f'<tv><channel id="Two"/>{listing}</tv>')
    newsroom.client.import_guide(guide)
    page.get_by_label("Title").fill("news")
    page.keyboard.press("Enter")
    expect(channels).to_have_text(["Two", "Two"])
    press(page, "<b>Early</b> News")
    expect(page.get_by_label("Title")).to_have_value("=<b>Early</b> News")
    page.get_by_role("link", name="Airtime").click()
    expect(page.locator("#view")).to_contain_text("0:00:04 matched")


def test_a_bad_wait_between_steps_fails_only_its_own_search(page):
    visit(page, f"q=fire+then+forest&{MARCH}")
    wait = page.get_by_label("Seconds between steps")
    for text, cause in [("9999", "3,600"), ("soon", "must be a number over 0, not “soon”")]:
        wait.fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    ask(page, "fire")
    expect(wait).to_be_hidden()
    assert page.locator(".card").count() and "within" not in page.url
    for address in ("q=fire&within=soon", "q=fire+then+forest&within=1,5"):
        visit(page, address)
        assert page.locator(".card").count()


def test_on_a_phone_hits_and_errors_are_on_the_screen_and_near_the_keyboard(page):
    page.set_viewport_size({"width": 390, "height": 660})
    visit(page, f"q=fire&{MARCH}")
    expect(page.locator(".card").first).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for key in ("/", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".thumb").first).to_be_focused()

    page.locator(".card").last.get_by_label("Mark right").click()
    page.route("**/api/Search", lambda route: route.abort(), times=2)
    for action in (lambda: press(page, "Refine"), lambda: press(page, "Similar")):
        action()
        settled(page)
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Filters").click()
    expect(page.get_by_label("Sort")).to_be_in_viewport()

    visit(page, f"q=fire&{MARCH}")
    press(page, "Pick")
    export, count = (page.locator(s).bounding_box() for s in (".export > summary", ".searched"))
    assert export["x"] + export["width"] <= count["x"] or export["y"] > count["y"] + 10
    ask(page, "fire and (")
    expect(page.locator(".pointing")).to_have_text("fire and ( ^")


def test_a_note_keeps_the_case_of_a_path_or_a_name(page):
    shown = """async (texts) => {
      const { notes } = await import(new URL("dom.js", document.querySelector("script").src));
      return document.body.appendChild(notes(texts)).innerText;
    }"""
    texts = ["/tv/a.ts: not a video", "arte: it does not answer", "no shot matches"]
    assert page.evaluate(shown, texts).splitlines() == [*texts[:2], "No shot matches"]


def test_the_empty_state_goes_once_shots_are_indexed(browser, tmp_path):
    settings = Settings(data=tmp_path, speech="off", screen_text=False)
    with (
        open_index(settings, create=True) as index,
        service_of(settings, index) as service,
        site_of(service) as url,
        opened(browser, url) as page,
    ):
        expect(page.get_by_text("Nothing is indexed yet")).to_be_visible()
        searching = page.context.new_page()
        searching.goto(f"{url}/?q=said:minister")
        expect(searching.get_by_text("the index is empty")).to_be_visible()
        store(index, [spoken(0, "The minister spoke.")], [0, 2, 4])
        expect(page.get_by_text("Search 2 shots")).to_be_visible()
        expect(searching.locator("mark").first).to_have_text("minister")


def sign_in(page, token):
    page.get_by_label("needs its token").fill(token)
    page.keyboard.press("Enter")


def test_a_missing_or_changed_token_is_told_as_that(browser, newsroom):
    with browser.new_context() as context:
        page = context.new_page()
        page.clock.install()
        with site_of(newsroom.client.api, TOKEN) as url:
            page.goto(f"{url}/?q=fire&{MARCH}")
            sign_in(page, "wrong")
            expect(page.get_by_text("That token is wrong")).to_be_visible()
            press(page, "Cancel")
            page.clock.fast_forward(60_000)
            expect(page.get_by_role("alert")).to_have_text(re.compile("signed out.*its token"))
            press(page, "Sign in…")
            sign_in(page, TOKEN)
            mark(page, right=[0])
            expect(page.get_by_role("alert")).to_have_count(0)
        with site_of(newsroom.client.api, OTHER_TOKEN, urlsplit(url).port):
            expect(page.get_by_role("dialog")).to_contain_text("token has changed")
            sign_in(page, OTHER_TOKEN)
            expect(page.get_by_role("alert")).to_have_count(0)
            expect(page.locator(".marks")).to_contain_text("1 marked right")


def test_servers_on_one_host_sign_in_and_out_apart(browser, newsroom):
    def statuses():
        return [page.request.post(f"{url}/api/login", data={}).status for url in (one, *others)]

    api = newsroom.client.api
    with (
        site_of(api, TOKEN) as one,
        site_of(api, TOKEN) as same,
        site_of(api, OTHER_TOKEN) as other,
        opened(browser, one) as page,
    ):
        sign_in(page, TOKEN)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        for url, token in (others := {same: TOKEN, other: OTHER_TOKEN}).items():
            bearer = {"Authorization": f"Bearer {token}"}
            page.request.post(f"{url}/api/login", data={}, headers=bearer)
        assert statuses() == [200, 200, 200]
        press(page, "Sign out")
        expect(page.get_by_label("needs its token")).to_be_visible()
        assert statuses() == [401, 200, 200]


def test_pipeline_says_since_when_the_server_or_a_channel_is_down(page, newsroom):
    newsroom.wait_for_live_shots()
    page.clock.install()
    page.goto(f"{newsroom.url}/?view=pipeline")
    live, banner = page.get_by_role("row", name="Live").first, page.locator("#down")
    expect(live.locator(".good")).to_have_text("on air")
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    newsroom.server.process.send_signal(signal.SIGSTOP)
    try:
        hurry_until(page, banner.is_visible)
        expect(banner).to_contain_text(
            re.compile(r"down since \d\d:\d\d:\d\d\. It does not answer")
        )
        expect(live).to_contain_text("unknown")
        expect(page.locator("#view .good, #view :text('No channel has a gap')")).to_have_count(0)
    finally:
        newsroom.server.process.send_signal(signal.SIGCONT)
    expect(banner).to_be_hidden()

    newsroom.is_on_air = False
    expect(live).to_contain_text(re.compile(r"down since \d\d:\d\d:\d\d"))
    expect(page.get_by_role("row", name="so far")).to_contain_text("Live")
    expect(page.get_by_role("link", name="Pipeline")).to_contain_text("1 down")
    expect(page.get_by_text("No channel has a gap")).to_have_count(0)
    newsroom.is_on_air = True
    expect(live.locator(".good")).to_have_text("on air")
    expect(page.locator("#channels-down")).to_be_hidden()
