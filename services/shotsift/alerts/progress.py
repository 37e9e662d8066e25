"""Gives each new shard its place in the alert log, when an index is spread."""

from collections.abc import Sequence

from shotsift.alerts.log import AlertLog
from shotsift.index.snapshot import Snapshot
from shotsift.v1.storage_pb2 import AlertProgress


def carry_over(log: AlertLog, snapshots: Sequence[Snapshot], shards: int) -> None:
    """Takes the shards as they are before any shot moves. It is safe to repeat.

    A new shard gets shots from every old one, so it goes on from the one that is furthest behind.
    The log knows which of those shots have alerted already.
    """
    earliest = min((query.since_micros for query in snapshots[0].queries.values()), default=None)
    if earliest is None:
        return
    start, checked, behind = AlertProgress(), [], []
    for shard, snapshot in enumerate(snapshots):
        progress = log.progress(shard)
        start.waiting.extend(progress.waiting)
        checked.append(max(progress.checked_micros, earliest))
        if checked[-1] < max(snapshot.newest_micros, snapshot.text_micros):
            behind.append(checked[-1])
    start.checked_micros = min(behind, default=max(checked))
    for shard in range(len(snapshots), shards):
        log.append(AlertProgress(), start, [], lambda _: None, shard)
