"""Holding our FHIR output to two checkers that we did not write."""

import json
import shutil
import subprocess

from fhir.resources.R4B import get_fhir_model_class

from tests.support.needs import ROOT, require

_FOLDER = ROOT / "tools" / "fhir-validator"


def assert_valid_fhir(resources, tmp_path, profiles=()):
    """`resources` are JSON bytes or dicts, and `profiles` the paths of StructureDefinitions."""
    paths = []
    for number, resource in enumerate(resources):
        text = resource if isinstance(resource, bytes) else json.dumps(resource).encode()
        get_fhir_model_class(json.loads(text)["resourceType"]).model_validate_json(text)
        paths.append(tmp_path / f"resource-{number}.json")
        paths[-1].write_bytes(text)
    node = require(
        (_FOLDER / "node_modules").is_dir() and shutil.which("node"), "Node.js and the FHIR validator"
    )
    flags = [part for profile in profiles for part in ("--profile", profile)]
    run = subprocess.run(
        [node, _FOLDER / "validate-fhir.mjs", *flags, *paths], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr


def profile_files(directory):
    """Our own profiles, for `assert_valid_fhir`."""
    from sleepbounds.fhir.conformance.profiles import profiles

    paths = []
    for profile in profiles():
        paths.append(directory / f"{profile['id']}.json")
        paths[-1].write_text(json.dumps(profile))
    return paths
