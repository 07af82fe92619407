"""The public studies that lie beside a checkout, with their independently computed answers."""

import json
from functools import cache

from tests.support.needs import REAL_DATA

NIGHT_FILES = sorted((REAL_DATA / "nights").glob("*.jsonl"))
BUNDLE_FILES = sorted((REAL_DATA / "bundles").glob("*.json"))


@cache
def expected_indices():
    """By the night's id."""
    lines = (REAL_DATA / "expected.jsonl").read_text().splitlines()
    return {night["id"]: night["indices"] for night in map(json.loads, lines)}
