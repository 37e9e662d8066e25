"""What all of the client's methods share."""

from shotsift.client.api import Api


class Calls:
    api: Api
