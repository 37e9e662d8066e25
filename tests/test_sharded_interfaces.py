"""A spread index through the page, the client and the commands, whole and with a shard missing."""

import json

import pytest
from commands import main
from filling import command
from newsroom import opened
from playwright.sync_api import expect
from test_page import ask
from texts import serving
from twins import five_channels

from shotsift.client import Client, RetryError

NOTE = "lacks 1 of the index's 3 shards (2)"


@pytest.fixture
def site(in_redis):
    with five_channels(in_redis) as spread, serving(spread.api) as site:
        site.routing = spread.routing
        yield site


def test_the_page_shows_every_shard_and_says_when_one_is_missing(browser, site):
    with opened(browser, site.url) as page:
        ask(page, "cat")
        expect(page.locator(".searched")).to_contain_text("10 shots searched")
        page.get_by_role("link", name="Browse").click()
        expect(page.locator(".channels b")).to_have_text(["Four", "News", "ONE", "Three", "Two"])
        page.locator(".channels a", has_text="Two").click()
        expect(page.locator(".shot time")).to_have_text(["18:01:00", "18:01:01"])
        expect(page.locator("#partial")).to_be_hidden()

        site.routing.down = {2}
        page.goto(f"{site.url}?view=browse")
        expect(page.locator("#partial")).to_contain_text("1 of the index's 3 shards")
        expect(page.locator(".channels b")).to_have_text(["Four", "News", "ONE"])
        expect(page.locator("#view .notes").first).to_contain_text(NOTE)
        page.goto(f"{site.url}?q=cat")
        expect(page.locator("#view .notes")).to_contain_text(NOTE)


def test_the_client_and_the_commands_say_when_a_shard_is_missing(site, capsys):
    with Client(site.grpc) as client:
        results = client.search("cat")
        assert not results.missing_shards and len(results.hits) == 10
        lost = next(hit for hit in results.hits if hit.shot_id == "Two1")
        assert client.thumbnail(lost) == b"picture of Two1"
        site.routing.down = {2}
        assert client.search("cat").missing_shards == [2]
        with pytest.raises(RetryError, match="shard 2 is unavailable"):
            client.thumbnail(lost)
    for words in ["search", "cat"], ["airtime", "cat"], ["list", "files"], ["status"]:
        assert main([*words, "--json", f"--server={site.grpc}"]) == 0
        lines, errors = capsys.readouterr()
        assert {(*json.loads(line)["missing_shards"],) for line in lines.splitlines()} == {(2,)}
        assert NOTE in errors


def test_browsing_every_channel_is_whole_or_refused(site, capsys, tmp_path):
    words = ["search", "--since=2000-01-01", f"--server={site.grpc}"]
    assert main([*words, "--json"]) == 0 and capsys.readouterr().out
    site.routing.down = {2}
    for form in "--json", f"--export={tmp_path / 'shots.csv'}":
        assert main([*words, form]) == 1
        lines, errors = capsys.readouterr()
        assert not lines and "shard 2 is unavailable" in errors


def test_commands_without_a_server_read_every_shard(in_redis, capsys):
    def printed(*words):
        assert command(in_redis, *words, "--json") == 0
        return [*map(json.loads, capsys.readouterr().out.splitlines())]

    with five_channels(in_redis):
        (status,) = printed("status")
        assert (status["shards"], status["shots"], status["files"]) == (3, 10, 5)
        assert len(printed("list", "files")) == 5
        assert len(printed("search", "cat", "--min-confidence=0.5")) == 5
        assert [shot["shot_id"] for shot in printed("show", "Two2")] == ["Two1", "Two2"]
