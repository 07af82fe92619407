#!/usr/bin/env python3
"""The main job, bytes in to result bytes out, timed just as `baseline.py` is.

Usage: analysis.py BUNDLE.json...   The last line is CPU seconds per study.
"""

import sys
import time
from pathlib import Path

from sleepbounds import api
from sleepbounds.fhir.elements import FHIR_JSON


def analyze(text: bytes, basis: api.Basis) -> bytes:
    return api.as_fhir(api.analyze(api.read_submission(text, FHIR_JSON, basis), basis=basis, brief=True))


if __name__ == "__main__":
    texts, basis = [Path(name).read_bytes() for name in sys.argv[1:]], api.load_basis({})
    analyze(texts[0], basis)
    began = time.process_time()
    for text in texts:
        analyze(text, basis)
    print((time.process_time() - began) / len(texts))
