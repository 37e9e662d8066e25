"""What all of the client's methods share."""

from shotsift.client.api import Api


class Calls:
    def __init__(self, api: Api) -> None:
        """Takes a server's API, or that of an index in this process."""
        self.api = api
