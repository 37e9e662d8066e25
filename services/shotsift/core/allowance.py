"""What the operator lets requests through the API add and remove."""

from dataclasses import dataclass

from shotsift.core.allowed_folders import AllowedFolders
from shotsift.core.allowed_hosts import AllowedHosts


@dataclass(frozen=True)
class Allowance:
    folders: AllowedFolders
    hosts: AllowedHosts
    allows_removal: bool
