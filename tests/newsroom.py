"""Fixtures for the page: `serve` on several segments, with a live channel and a browser.

No model runs. A red shot shows `fire`, a green one `forest` and a blue one `sea`. Each lasts 2 s.

    evening.mp4   One, 2026-03-04 18:00 UTC   red green blue red green blue, with sound and LINES
    late.mp4      One, 2026-03-04 18:01 UTC   blue red green
    morning.ts    Two, 2026-03-05 07:00 UTC   green red blue red
    loose.mp4     no channel or air time      blue green
    (a feed)      Live, now, recorded         red green blue, for ever

Each module gets its own server and its own copy of the index. The video files are shared.
"""

import itertools
import shutil
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from clips import clip, index_files, pictures_of
from deployment import Deployment, eventually
from feeds import Web, broadcast, paced
from playwright.sync_api import expect, sync_playwright
from subjects import SubjectScorer
from talking import talk

from shotsift.client import Client
from shotsift.config.settings import Settings
from shotsift.core.cores import CoreBudget
from shotsift.models.spec import SAMPLE_RATE

SUBJECTS = [sys.executable, str(Path(__file__).with_name("subjects.py"))]
LINES = {0: "The minister has resigned.", 4: "Storms shut the port.", 6: "A new minister is named."}
expect.set_options(timeout=60_000)
_live_pieces = cache(lambda: broadcast(30))


class Newsroom(Deployment):
    """Has `url`, `grpc`, a `client`, the `server`, and the folder of its video `files`."""

    def __init__(self, folder, archive, web):
        super().__init__(folder)
        shutil.copytree(archive / "index", folder / "shared")
        self.files, self.is_on_air, self.client = archive / "files", True, None
        self.environment |= {"SHOTSIFT_HTTP_PORT": "0", "SHOTSIFT_SEGMENT_SHOTS": "4"}
        del self.environment["SHOTSIFT_NAMESPACE"]
        web.routes["/live.ts"] = self._feed
        self._feed_address = f"{web.url}/live.ts"

    def _feed(self):
        """Set `is_on_air` to false for an outage."""
        pieces = paced(itertools.cycle(_live_pieces()))
        return itertools.takewhile(lambda _: self.is_on_air, pieces) if self.is_on_air else None

    def serve(self, *options, **environment):
        """Called again once the server has stopped, it takes the same ports."""
        live = [self._feed_address, "--channel=Live", "--record-hours=1", "--stall-seconds=60"]
        self.server = self.start("serve", *live, *options, command=SUBJECTS, **environment)
        self.url, self.grpc = self.server.address("http"), self.server.address("grpc")
        for name, address in [("HTTP", self.url), ("GRPC", self.grpc)]:
            self.environment[f"SHOTSIFT_{name}_PORT"] = address.rstrip("/").rpartition(":")[2]
        self.client = Client(self.grpc, token=environment.get("SHOTSIFT_TOKEN", ""))
        return self

    def wait_for_live_shots(self, shots=1):
        eventually(lambda: self.client.status().shots_by_channel["Live"] >= shots)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    files = folder / "files"
    files.mkdir()
    tone = np.sin(np.arange(12 * SAMPLE_RATE, dtype=np.float32) / 8) / 4
    talk(files / "evening.mp4", pictures_of("red green blue red green blue", 2, seed=1), tone)
    cues = (f"{s + 1}\n00:00:0{s},500 --> 00:00:0{s + 1},500\n{LINES[s]}\n\n" for s in LINES)
    (files / "evening.srt").write_text("".join(cues))
    clip(files / "late.mp4", "blue red green", 2, seed=2)
    clip(files / "morning.ts", "green red blue red", 2, seed=3)
    clip(files / "loose.mp4", "blue green", 2, seed=4)
    settings = replace(Settings(speech="off", screen_text=False), data=folder / "index")
    scorer = SubjectScorer(settings, CoreBudget(1), None, None)
    for name, channel, aired_at in [
        ("evening.mp4", "One", datetime(2026, 3, 4, 18, tzinfo=UTC)),
        ("late.mp4", "One", datetime(2026, 3, 4, 18, 1, tzinfo=UTC)),
        ("morning.ts", "Two", datetime(2026, 3, 5, 7, tzinfo=UTC)),
        ("loose.mp4", "", None),
    ]:
        facts = {"scorer": scorer, "channel": channel, "aired_at": aired_at}
        assert not index_files(replace(settings, segment_shots=4), files / name, **facts).errors
    return folder


@pytest.fixture(scope="module")
def idle_newsroom(tmp_path_factory, archive):
    """It is not yet serving. To give options, define a `newsroom` that calls its `serve`."""
    with Web() as web, closing(Newsroom(tmp_path_factory.mktemp("newsroom"), archive, web)) as room:
        yield room


@pytest.fixture(scope="module")
def newsroom(idle_newsroom):
    return idle_newsroom.serve()


@pytest.fixture(scope="module")
def browser():
    # The headless shell draws no windows, so it takes far less processor time.
    names = "chromium-headless-shell", "chromium", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, url, **options):
    """Gives a page, and fails if its scripts raised or it asked another site for anything."""
    with browser.new_context(**{"timezone_id": "UTC", "locale": "en-GB"} | options) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        own = (url, "blob:", "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.goto(url)
        yield page
        assert not problems


@pytest.fixture
def page(browser, newsroom):
    with opened(browser, newsroom.url) as page:
        yield page
