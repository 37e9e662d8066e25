"""On a full disk, reading goes on and a removal makes room."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import small_disk
from filling import command, found, snapshot_of
from scores import bank, registration, scored

from shotsift.app.storage import open_index
from shotsift.core.errors import DiskFullError
from shotsift.indexer.service import Indexer
from shotsift.maintenance.housekeeping import Housekeeping

pytest_plugins = ["small_disk"]
WIDE = bank("wide", "cat", *map(str, range(3999)))
OLD, NOW = datetime.now(UTC) - timedelta(days=2), time.time_ns() // 1000


def store(settings, numbers):
    """Two channels share every segment, so that none can simply be deleted."""
    random = np.random.default_rng(numbers[0])
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=40)
        indexer.register(registration(WIDE))
        for number in numbers:
            pairs = {name: (WIDE, random.random(4000)) for name in "ab"}
            indexer.store(
                [
                    scored(
                        number,
                        p,
                        source=n,
                        channel=n,
                        aired_at=OLD,
                        address="udp://feed",
                        seen_micros=NOW,
                    )
                    for n, p in pairs.items()
                ]
            )


@pytest.mark.parametrize("by", ["command", "retention"])
def test_a_removal_frees_room(settings, tmp_path, capsys, by):
    with small_disk.small_disk(tmp_path / "disk", 40) as disk:
        settings = replace(settings, data=disk / "data", segment_shots=2)
        store(settings, range(1, 611))
        before = found(settings)
        small_disk.fill(disk)
        with pytest.raises(DiskFullError, match="make room"):
            store(settings, [611])
        assert found(settings) == before
        assert command(settings, "status") == command(settings, "verify") == 0
        assert "1,220" in capsys.readouterr().out

        if by == "command":
            assert command(settings, "remove", "--channel", "a", "--segment-shots=2") == 0
        else:
            with open_index(settings) as index:
                Housekeeping(replace(settings, keep_channel_days=(("a", 1),)), index, set)()
        assert {shot[0] for shot in found(settings)} == {"b"}
        assert [running.shots for running in snapshot_of(settings).ranges.values()] == [610]
        store(settings, [611])
        assert command(settings, "verify") == 0
