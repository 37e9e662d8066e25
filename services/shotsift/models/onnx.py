"""Imports onnxruntime so that it reports to nobody, and ONNX's messages so that it is quick."""

import os
from importlib import import_module
from importlib.metadata import distribution
from runpy import run_path
from types import ModuleType, SimpleNamespace


def import_onnxruntime() -> ModuleType:
    """Call this before importing any library that imports onnxruntime itself."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import, and on by default.
    return import_module("onnxruntime")


def onnx_messages() -> SimpleNamespace:
    """Gives the protobuf classes alone. Importing their package would take most of a second."""
    return SimpleNamespace(**run_path(str(distribution("onnx").locate_file("onnx/onnx_ml_pb2.py"))))
