"""The cache of compiled loops."""

import sys
from importlib import import_module

from shotsift.core import compiling

LOOP = """
from shotsift.core.compiling import compiled
from upgraded import (
    middle,
)

@compiled
def step():
    return middle.STEP
"""


def test_an_upgrade_of_what_a_loop_imports_compiles_it_again(tmp_path, monkeypatch):
    (package := tmp_path / "upgraded").mkdir()
    files = {"__init__": "", "loop": LOOP, "middle": "from upgraded.far import STEP", "far": ""}
    for name, source in files.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def start(step):
        """Gives the loop's result in a new run, and whether it came from the cache."""
        (package / "far.py").write_text(f"STEP = {step}")
        compiling._digest.cache_clear()
        try:
            loop = import_module("upgraded.loop").step
            return loop(), bool(loop.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.startswith("upgraded")]:
                del sys.modules[name]

    assert [*map(start, (1, 1, 20))] == [(1, False), (1, True), (20, False)]
