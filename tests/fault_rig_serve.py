"""`serve` with a watched folder and a live feed, and the faults that it can meet."""

from fault_rig import Rig

from shotsift.app.storage import open_index


class ServeRig(Rig):
    WRITER = "serve"
    FAULTS = (
        *((verb, "serve") for verb in ("kill", "terminate", "freeze")),
        ("kill_models", "serve"),
        ("hold_the_write_lock",),
        ("fill_the_disk",),
        ("damage", "with a backup"),
        ("damage", "without one"),
    )

    def __init__(self, folder, deployment, disk, chance, feed_url):
        super().__init__(folder, deployment, disk, chance)
        self._watched, self._channels = folder / "watched", folder / "channels.toml"
        self._watched.mkdir()
        self._channels.write_text(
            f'channels = [{{name = "live", source = "{feed_url}"}}, '
            f'{{name = "files", source = "{self._watched}"}}]'
        )
        self.begin(["serve"])

    def start(self, name):
        return self.deployment.start(name, "--channel-list", self._channels, "--settle-seconds=0.2")

    def searcher(self):
        return self.replicas["serve"][0]

    def feed(self):
        video = self.new_video()
        self.videos.append(video.rename(self._watched / video.name))

    def feed_again(self):
        self.deployment.run("index", *self.videos, "--channel", "files")

    def hold_the_write_lock(self):
        """This is all that a suspended `index` does to others."""
        self.expect_ready()
        with open_index(self.deployment.settings) as index, index.catalog.transaction():
            self.expect_unready()
            self.expect_in_log("another writer")
            assert self.search().hits
            stopped = self.stop_in_outage("writer")
        self.recover(stopped)
