"""What a test needs from its machine. In CI a missing server, browser or validator fails the test."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REAL_DATA = ROOT.parent / "shared" / "data"
NODE_TOOLS = ROOT / "tools" / "fhir-validator"

real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real studies are not beside the checkout")


def require(present, what):
    """Give back `present`; if it is missing, skip with a reason, or fail in CI."""
    if present:
        return present
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def node_package(name):
    """The folder of an npm package of the tests' tools."""
    folder = NODE_TOOLS / "node_modules" / name
    require(
        folder.is_dir() and shutil.which("node"), f"Node.js and {name}: run `npm install` in {NODE_TOOLS}"
    )
    return folder
