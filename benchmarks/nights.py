"""The studies that are timed, as submission Bundles."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from sleepbounds.api import load_basis
from sleepbounds.api.synthetic import synthetic_study
from sleepbounds.fhir import submission_bundle
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import media_type_of, sources_in
from sleepbounds.labfiles import Details

NIGHTS = 80
START = datetime(2026, 3, 1, 22, 30, tzinfo=UTC)


def bundles(paths):
    """Smallest first. Of more than `NIGHTS` studies, that many are taken, evenly spread by size."""
    bodies = sorted(_given(paths) if paths else _synthetic(), key=len)
    wanted = min(len(bodies), NIGHTS)
    return [bodies[(2 * place + 1) * len(bodies) // (2 * wanted)] for place in range(wanted)]


def _given(paths):
    """A Bundle stays as it is. Any other night is converted, under a made-up patient and date."""
    basis = load_basis({})
    for source in (source for path in paths for source in sources_in(Path(path))):
        if media_type_of(source) == FHIR_JSON:
            yield source.data
        else:
            details = Details(
                patient="Patient/timed", study_id=f"urn:example:night|{source.name}", start=START
            )
            yield msgspec.json.encode(submission_bundle(read_source(source, details, basis)))


def _synthetic():
    """From 1 to 80 events an hour, in nights of 4.5 to 7.5 hours."""
    for seed, rate in enumerate(np.geomspace(1, 80, NIGHTS)):
        study = synthetic_study(rate, seed, f"night-{seed}", cycles=3 + seed % 3)
        yield msgspec.json.encode(submission_bundle(study))
