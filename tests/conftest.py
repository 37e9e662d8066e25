import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from shotsift.app.settings import Settings

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's own settings or index."""
    for name in list(os.environ):
        if name.startswith("SHOTSIFT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHOTSIFT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def settings(tmp_path):
    return Settings(data=tmp_path / "data")
