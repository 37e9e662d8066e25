"""Looks a time zone up by its name."""

from datetime import tzinfo
from zoneinfo import ZoneInfo

from shotsift.core.errors import BadInputError


def zone_named(name: str) -> tzinfo | None:
    """Gives None, which stands for local time, if the name is empty."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise BadInputError(
            f"there is no time zone {name[:80]!r}; give one like Asia/Tokyo"
        ) from None
