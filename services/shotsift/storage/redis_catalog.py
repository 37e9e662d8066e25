"""The catalog in Redis.

All of it is one hash. So it needs one slot of a Redis Cluster, and Redis can evict it only whole,
which is noticed, and never piece by piece. The hash's fields:

    v:KEY      a value
    head       the newest revision, a random name that is never used again
    next:REV   the revision after REV, then the keys that it changed, a line each
    oldest, commits   the start and length of that chain
    lock, lock_until  the writer's token, and when its lease ends
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from shotsift.core.errors import OutageError, ShotsiftError
from shotsift.core.secrets import without_secrets
from shotsift.storage.catalog import Changes, Transaction, Update
from shotsift.storage.redis_link import RedisLink
from shotsift.storage.write_lock import wait_for_lock, writing

# A commit of more keys than this gets longer to answer.
_LARGE_COMMIT_KEYS = 10_000

# Returns the head, then each key with a mark of presence and a value. The revision '' asks for
# everything, and one that is not in the chain gets an empty reply.
_READ = """
local key, revision = KEYS[1], ARGV[1]
local head = redis.call('HGET', key, 'head') or ''
local changed, whole = {}, revision == ''
while not whole and revision ~= head do
    local link = redis.call('HGET', key, 'next:' .. revision)
    if not link then return {} end
    revision = nil
    for line in link:gmatch('[^\\n]+') do
        if revision then changed[line] = true else revision = line end
    end
end
if whole then
    for _, name in ipairs(redis.call('HKEYS', key)) do
        if name:sub(1, 2) == 'v:' then changed[name:sub(3)] = true end
    end
end
local reply = {head}
for name in pairs(changed) do
    local value = redis.call('HGET', key, 'v:' .. name)
    reply[#reply + 1] = name
    reply[#reply + 1] = value and 1 or 0
    reply[#reply + 1] = value or ''
end
return reply
"""

_GET = "return redis.call('HGET', KEYS[1], 'v:' .. ARGV[1])"

# Takes the lock for a token, or only renews it.
_LOCK = """
local key, token, time = KEYS[1], ARGV[1], redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder = redis.call('HMGET', key, 'lock', 'lock_until')
if holder[1] ~= token and (ARGV[3] == 'renew' or holder[1] and tonumber(holder[2]) > now) then
    return 0
end
redis.call('HSET', key, 'lock', token, 'lock_until', string.format('%.0f', now + ARGV[2]))
return 1
"""

# Unlocks, and stores any changes, unless the lock has passed to another writer.
_COMMIT = """
local key, token, revision = KEYS[1], ARGV[1], ARGV[2]
if redis.call('HGET', key, 'lock') ~= token then return 0 end
redis.call('HDEL', key, 'lock', 'lock_until')
if #ARGV == 2 then return 1 end
local link = {revision}
for at = 3, #ARGV, 3 do
    link[#link + 1] = ARGV[at]
    if ARGV[at + 1] == '1' then
        redis.call('HSET', key, 'v:' .. ARGV[at], ARGV[at + 2])
    else
        redis.call('HDEL', key, 'v:' .. ARGV[at])
    end
end
local head = redis.call('HGET', key, 'head')
redis.call('HSET', key, 'head', revision)
if not head then
    redis.call('HSET', key, 'oldest', revision)
    return 1
end
redis.call('HSET', key, 'next:' .. head, table.concat(link, '\\n'))
if redis.call('HINCRBY', key, 'commits', 1) > 2000 then
    local oldest = 'next:' .. redis.call('HGET', key, 'oldest')
    redis.call('HSET', key, 'oldest', redis.call('HGET', key, oldest):match('[^\\n]+'))
    redis.call('HDEL', key, oldest)
    redis.call('HINCRBY', key, 'commits', -1)
end
return 1
"""


class RedisCatalog:
    """A Catalog that connects on first use. A dead writer blocks others for `lease_seconds`."""

    def __init__(self, url: str, key: str, *, lease_seconds: float) -> None:
        self._link = RedisLink(url)
        self._place = f"{key} in {without_secrets(url)}"
        self._key = key
        self._lease_seconds = lease_seconds

    def changes_since(self, revision: str) -> Update:
        # Asked apart, since only a read of everything may take long.
        reply = self._run(_READ, revision) if revision else []
        head, *items = reply or self._run(_READ, "", is_large=True)
        changes: Changes = {
            key.decode(): value if present else None
            for key, present, value in zip(items[::3], items[1::3], items[2::3], strict=True)
        }
        return Update(head.decode(), changes, is_whole=not reply)

    def get(self, key: str) -> bytes | None:
        value: bytes | None = self._run(_GET, key)
        return value

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        token, revision = uuid.uuid4().hex, uuid.uuid4().hex
        transaction = Transaction()
        with writing(), self._leased(token):
            try:
                yield transaction
            except BaseException:
                with suppress(ShotsiftError):
                    self._run(_COMMIT, token, revision)
                raise
            items = [
                item
                for key, value in transaction.changes.items()
                for item in (key, int(value is not None), value or b"")
            ]
            is_large = len(transaction.changes) > _LARGE_COMMIT_KEYS
            if not self._run(_COMMIT, token, revision, *items, is_large=is_large):
                raise OutageError("redis", "the write lock was lost before the commit")
        transaction.revision = revision if items else ""

    def close(self) -> None:
        self._link.close()

    @contextmanager
    def _leased(self, token: str) -> Iterator[None]:
        milliseconds = round(self._lease_seconds * 1000)
        wait_for_lock(lambda: bool(self._run(_LOCK, token, milliseconds, "take")), self._place)
        finished = threading.Event()

        def renew() -> None:
            while not finished.wait(self._lease_seconds / 3):
                with suppress(ShotsiftError):  # The commit finds out whether the lease held.
                    self._run(_LOCK, token, milliseconds, "renew")

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def _run(self, script: str, *arguments: str | bytes | int, is_large: bool = False) -> Any:
        return self._link.run(script, self._key, arguments, is_large)
