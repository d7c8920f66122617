"""These tests share the end-to-end tests' harness and fixtures."""

import runpy

from aarch64 import guest  # noqa: F401
from harness import ROOT
from wine import module_windows, windows, wine  # noqa: F401

shared = runpy.run_path(ROOT / "tests/e2e/conftest.py")
program, box, module_box = shared["program"], shared["box"], shared["module_box"]
corpus = shared["corpus"]
engine = shared["engine"]
