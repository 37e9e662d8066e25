"""The Sources view, in a browser."""

import itertools

import pytest
from clips import clip
from feeds import Web, broadcast, paced
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def inbox(tmp_path_factory):
    return tmp_path_factory.mktemp("inbox")


@pytest.fixture(scope="module")
def station():
    with Web() as web:
        pieces = broadcast(12, seconds=1, seed=7)
        web.routes["/SECRET.ts"] = lambda: paced(itertools.cycle(pieces), 3)
        yield web.url


@pytest.fixture(scope="module")
def newsroom(idle_newsroom, inbox, station):
    host = station.removeprefix("http://")
    allowed = f"--allow-folders={inbox}", f"--allow-hosts={host}", "--allow-removal"
    return idle_newsroom.serve(*allowed, "--settle-seconds=0.2")


@pytest.fixture
def view(page):
    page.get_by_role("link", name="Sources").click()
    return page


def press(place, name):
    place.get_by_role("button", name=name, exact=True).last.click()


def ask(view, kind, fields):
    press(view, "Add a source…")
    form = view.get_by_role("dialog")
    form.get_by_label("Kind").select_option(label=kind)
    for label, value in fields.items():
        form.get_by_role("textbox", name=label, exact=True).fill(str(value))
    press(form, "Add")
    return form


def row(view, name):
    return view.locator(".intakes > li", has=view.get_by_role("heading", name=name, exact=True))


def test_files_are_added_and_removed(view, newsroom, inbox):
    film = clip(inbox / "<b>film.mp4", "red green", 2, seed=11)
    fields = {
        "Path on the server": newsroom.files,
        "Channel": "Film",
        "Air time": "2026-02-03T04:05",
    }
    form = ask(view, "A file or a folder", fields | {"Air time": ""})
    expect(form.get_by_role("alert")).to_contain_text("outside the allowed folders")
    form.get_by_label("Path on the server").fill(str(film))
    form.get_by_label("Air time").fill(fields["Air time"])
    press(form, "Add")
    expect(added := row(view, str(film))).to_contain_text("done")
    expect(added).to_contain_text("channel Film · aired 3 Feb 2026, 04:05:00 · 1 file · 2 shots")

    (folder := inbox / "watched").mkdir()
    ask(view, "A folder to watch", {"Path on the server": folder, "Name pattern": "{channel}-*"})
    (folder / "Rushes-1.mp4").write_text("no video")
    clip(folder / ".part.mp4", "blue", 2, seed=12).rename(folder / "Rushes-2.mp4")
    expect(watched := row(view, str(folder))).to_contain_text("Rushes-1.mp4: not a video")
    expect(watched).to_contain_text("2 files · 1 shot")
    press(watched, "Stop"), press(watched, "Dismiss")
    expect(watched).to_have_count(0)

    press(added, "Remove shots…")
    expect(view.get_by_role("dialog")).to_contain_text("Remove 2 shots in 1 source")
    press(view, "Cancel")
    counts = newsroom.client.status().shots_by_channel
    assert (counts["Film"], counts["Rushes"]) == (2, 1)
    press(added, "Remove shots…"), press(view, "Remove 2 shots")
    expect(added).to_have_count(0)
    press(view, "Remove by channel or path…")
    name = view.get_by_label("Channel, or path on the server")
    name.fill("One"), press(view, "Count shots")
    expect(view.get_by_role("dialog")).to_contain_text("only the operator can remove it")
    name.fill("rushes"), press(view, "Count shots"), press(view, "Remove 1 shot")
    expect(view.get_by_text("Removed 1 shot of rushes.")).to_be_visible()
    assert {"Film", "Rushes", "One"} & set(newsroom.client.status().shots_by_channel) == {"One"}


def test_a_channel_is_added_and_stopped(view, newsroom, station):
    expect(row(view, "Live")).to_contain_text("Set by the operator")
    form = ask(view, "A live channel", {"Address": f"{station}/SECRET.ts", "Channel": "live"})
    expect(form.get_by_role("alert")).to_contain_text("Live comes from the operator's own")
    form.get_by_label("Channel", exact=True).fill("Sport"), press(form, "Add")
    expect(sport := row(view, "Sport")).to_contain_text("on air")
    expect(sport).not_to_contain_text(" 0 shots")
    assert "SECRET" not in view.content()
    press(sport, "Stop"), press(view.get_by_role("dialog"), "Stop")
    expect(sport).to_contain_text("stopped")
    assert newsroom.client.status().shots_by_channel["Sport"]
    press(sport, "Add again…")
    view.get_by_role("textbox", name="Address").fill(f"{station}/none"), press(view, "Add")
    expect(sport).to_contain_text("the server answered 404")
