"""Makes the smallest index use the files that a large one does.

A module imports the fixture, or `pytest -p tiny_thresholds` gives it to every test.
"""

import pytest

from shotsift.index import checkpoints, manifests
from shotsift.indexer import settling


@pytest.fixture(autouse=True)
def tiny_thresholds(monkeypatch):
    monkeypatch.setattr(settling, "LEAST_RECORDS", 1)
    monkeypatch.setattr(manifests, "MOST_LISTED", 1)
    monkeypatch.setattr(checkpoints, "MOST_DIFFERENCES", 2)
