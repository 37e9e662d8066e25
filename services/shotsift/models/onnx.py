"""Imports onnxruntime so that it reports to nobody."""

import os
from importlib import import_module
from types import ModuleType


def import_onnxruntime() -> ModuleType:
    """Call this before importing any library that imports onnxruntime itself."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import, and on by default.
    return import_module("onnxruntime")
