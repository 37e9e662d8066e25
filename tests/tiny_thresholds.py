"""Makes the smallest index use the files that a large one does.

A module imports the fixture, or `pytest -p tiny_thresholds` gives it to every test.
"""

import pytest

from shotsift.index import checkpoints, manifests
from shotsift.indexer import locating, settling


@pytest.fixture(autouse=True, scope="module")
def tiny_thresholds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settling, "LEAST_RECORDS", 1)
        patch.setattr(manifests, "MOST_LISTED", 1)
        patch.setattr(checkpoints, "MOST_DIFFERENCES", 2)
        patch.setattr(locating, "LEAST_SEGMENTS", 2)
        yield
