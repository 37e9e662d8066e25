"""Where a source's footage lies in the index's file store."""

import re

from shotsift.core.errors import BadInputError


def source_folder(kind: str, source_id: str) -> str:
    """Returns a source's folder. It checks the id, which may come from a request."""
    if not re.fullmatch(r"[\w-]{1,128}", source_id, re.ASCII):
        raise BadInputError(f"{source_id[:128]!r} is not a source's id")
    return f"{kind}/{source_id}"
