"""The Browse view and the player's facts, in a browser."""

import re

from newsroom import opened
from playwright.sync_api import expect
from test_browse import GUIDE


def times(page):
    return page.locator(".shot time")


def test_a_day_is_browsed_with_its_words_gaps_and_concepts(page, newsroom, tmp_path):
    (tmp_path / "guide.xml").write_text(GUIDE)
    newsroom.client.import_guide(tmp_path / "guide.xml")
    page.get_by_role("link", name="Browse").click()
    page.locator(".channels a", has_text="One").click()
    seconds = [f"18:00:{s:02}" for s in range(0, 12, 2)] + [f"18:01:{s:02}" for s in (0, 2, 4)]
    expect(times(page)).to_have_text(seconds)
    first = page.locator(".shot").first
    expect(first).to_contain_text("The minister has resigned.")
    expect(first.locator(".chip")).to_have_text(["fire"])
    expect(page.locator(".timeline .gap")).to_have_text(re.compile("Gap of 0:00:48 .*18:00:12"))
    expect(page.locator(".size")).to_have_text("9 shots in 0:00:18")
    expect(page.get_by_label("Most seen").locator("a", has_text="sea")).to_have_text("sea 33%")
    expect(page.locator(".timeline h3")).to_have_text(["News", "Sport", "News"])
    page.get_by_text("3 programmes").click()
    page.get_by_role("link", name="18:00 Sport").click()
    expect(page.locator(".asked time")).to_have_text("18:00:02")
    expect(page.locator(".track i")).to_have_count(2)

    page.get_by_label("Go to a time").fill("18:01:03")
    page.keyboard.press("Enter")
    expect(page.locator(".asked time")).to_have_text("18:01:02")
    page.reload()
    expect(page.locator(".asked .thumb")).to_be_focused()
    expect(times(page)).to_have_text(seconds[4:])
    page.keyboard.press("i")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("o")
    expect(page.locator("#view .cut")).to_contain_text("4.00 s of One")
    expect(page.locator(".in-cut")).to_have_count(2)
    page.get_by_role("button", name="Earlier").click()
    expect(times(page)).to_have_text(seconds[:4])
    page.get_by_role("button", name="Later").click()
    expect(times(page)).to_have_text(seconds[4:])
    page.go_back()
    expect(times(page)).to_have_text(seconds[:4])

    page.get_by_label("Channel", exact=True).select_option("Two")
    expect(page.get_by_text("Nothing is indexed here")).to_be_visible()
    page.get_by_label("Next day").click()
    expect(times(page).first).to_have_text("07:00:00")
    page.get_by_label("Next day").click()
    expect(page.locator("#message")).to_contain_text("no such day")
    page.locator(".track").click(position={"x": 1100, "y": 5})
    expect(page.locator(".asked time")).to_have_text("07:00:06")
    page.locator(".shot .chip", has_text="fire").first.click()
    expect(page.locator(".card").first).to_contain_text("Two")
    expect(page.locator(".card", has_text="One")).to_have_count(0)


def test_a_hit_shows_all_that_is_known_and_leads_to_its_place(page, newsroom):
    page.goto(f'{newsroom.url}?q=said:"storms"')
    page.locator(".card .thumb").first.click()
    facts = page.get_by_label("About this shot")
    for text in [
        "ChannelOne",
        f"File{newsroom.files / 'evening.mp4'}",
        "Position0:00:04.00 to 0:00:06.00 (2.00 s)",
        "Conceptssea ",
        "CaptionsStorms shut the port.",
        "SpeechUnknown",
    ]:
        expect(facts).to_contain_text(text)
    facts.locator("summary").click()
    expect(facts.locator("img").first).not_to_have_js_property("naturalWidth", 0)
    page.get_by_role("link", name="Show in the timeline").click()
    expect(page.locator("#player")).to_be_hidden()
    expect(page.locator(".asked")).to_contain_text("Storms shut the port.")

    page.get_by_role("link", name="All channels and files").click()
    page.get_by_label("Find a file").fill("LOOSE")
    expect(page.locator(".files a")).to_have_count(1)
    page.locator(".files a").click()
    expect(times(page)).to_have_text(["0:00:00", "0:00:02"])
    page.locator(".shot .thumb").last.click()
    page.get_by_role("link", name="Show in the timeline").click()
    expect(page.locator(".asked time")).to_have_text("0:00:02")
    page.goto(f"{newsroom.url}?view=browse&on=One&day=soon")
    page.get_by_role("button", name="Start over").click()
    expect(page.locator(".channels a").first).to_be_visible()


def test_a_live_channel_is_followed_on_a_phone(browser, newsroom):
    newsroom.wait_for_live_shots()
    phone = {"viewport": {"width": 390, "height": 800}, "timezone_id": "Pacific/Auckland"}
    with opened(browser, newsroom.url, **phone) as page:
        page.goto(f"{newsroom.url}?view=browse&on=One")
        expect(page.get_by_label("Day", exact=True)).to_have_value("2026-03-05")
        expect(times(page).first).to_have_text("07:00:00")
        expect(page.locator(".shot").first).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.get_by_label("Channel", exact=True).select_option("Live")
        page.get_by_role("button", name="Follow live").click()
        expect(page.get_by_role("button", name="Follow live", pressed=True)).to_be_visible()
        page.locator(".shot .thumb").first.focus()
        newest = page.locator(".shot:focus-within time").inner_text()
        expect(times(page).first).not_to_have_text(newest)
        expect(page.locator(".shot:focus-within time")).to_have_text(newest)
        newsroom.is_on_air = False
        expect(page.locator("#view .failure")).to_contain_text("Live is down since")
