import json

import pytest
from fhir.resources.R4B.bundle import Bundle, BundleEntry
from pydantic import ValidationError

from sleepbounds.fhir.submission.validation import faults_in
from tests.support.bundles import bundle, encoded, events

ODD_VALUES = ("", "a  b", "2026-13-01", "2026-03-01T23:00:00", "Patient", 1, True, None, [], [None], {"x": 1})


def night(count):
    return json.loads(encoded(bundle(events("hypopnea", count, 7))))


def places_in(element):
    for step in list(element) if isinstance(element, dict) else range(len(element)):
        yield element, step
        if isinstance(element[step], dict | list):
            yield from places_in(element[step])


def plainly_found(plain):
    try:
        Bundle.model_validate(plain)
    except ValidationError as error:
        return [each["msg"][:200] for each in error.errors()]
    except Exception:
        return ["not valid FHIR: it cannot be read as a Bundle of known resources"]
    return []


@pytest.mark.parametrize("odd", ODD_VALUES, ids=repr)
def test_an_entry_like_an_earlier_one_has_the_faults_that_fhir_resources_finds(odd):
    plain, faulty = night(3), 0
    for parent, step in list(places_in(plain["entry"][2])):
        sound, parent[step] = parent[step], odd
        faults = faults_in(json.dumps(plain))
        assert [each.cause for each in faults] == plainly_found(plain)
        assert all(each.place == "Bundle" or each.place.startswith("Bundle.entry[2]") for each in faults)
        parent[step], faulty = sound, faulty + bool(faults)
    assert faulty


def test_entries_of_one_shape_are_built_once(monkeypatch):
    built, build = [], BundleEntry.model_validate
    monkeypatch.setattr(BundleEntry, "model_validate", lambda entry: built.append(entry) or build(entry))
    assert (faults_in(json.dumps(night(50))), len(built)) == ([], 1)
