"""Keeps passwords and tokens in addresses out of anything that is shown or logged."""

import re

_USER = re.compile(r"(?<=://)\S*@")
_PARAMETERS = re.compile(r"(://[^\s?]*)\?\S*")


def without_secrets(text: str) -> str:
    """Drops the user, password and query of every address in the text."""
    return _PARAMETERS.sub(r"\1", _USER.sub("", text))
