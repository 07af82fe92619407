"""The basis in force: what is shipped, and what a site's settings add."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from sleepbounds import settings
from sleepbounds.analysis import Basis, shipped_parts
from sleepbounds.analysis.basis import CONSTANTS, RULES, SITE, STAGING_MODEL, SiteChoices
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.fhir import CodeMap
from sleepbounds.labfiles import Labels, parse_labels

if TYPE_CHECKING:
    from sleepbounds.hl7 import Site

_CONCEPT_MAP, _LABELS, _HL7_SITE = "concept-map", "labels", "hl7-site"


class BasisSettings(msgspec.Struct, frozen=True):
    rules_dir: Path | None = None
    concept_map: Path | None = None
    labels: Path | None = None
    hl7_site: Path | None = None
    constants: Path | None = None
    staging_model: Path | None = None


_FILES = {
    "concept_map": _CONCEPT_MAP,
    "labels": _LABELS,
    "hl7_site": _HL7_SITE,
    "constants": CONSTANTS,
    "staging_model": STAGING_MODEL,
}


def load_basis(environ: Mapping[str, str] = os.environ) -> Basis:
    """Every part is checked here, so that a bad file stops start-up and not some later study."""
    given, site = settings.load(BasisSettings, environ), settings.load(SiteChoices, environ)
    parts = shipped_parts() | {SITE: msgspec.json.encode(site)} | _site_rules(given.rules_dir)
    for field, name in _FILES.items():
        if path := getattr(given, field):
            parts[name] = settings.read_file(path, field)
    basis = Basis(parts)
    with _naming_setting("rules_dir"):
        rules = basis.rules
    with _naming_setting("headline_rule"):
        rules.get(site.headline_rule or rules.ids[0])
    with _naming_setting("leading_rules"):
        for rule in site.leading:
            rules.get(rule)
    with _naming_setting("constants"):
        _ = basis.constants
    with _naming_setting("staging_model"):
        _ = basis.staging_model
    with _naming_setting("concept_map"):
        code_map(basis)
    if given.labels:
        with _naming_setting("labels"):
            labels(basis)
    if given.hl7_site:
        with _naming_setting("hl7_site"):
            hl7_site(basis)
    return basis


@lru_cache(maxsize=8)
def code_map(basis: Basis) -> CodeMap:
    return CodeMap(basis.parts.get(_CONCEPT_MAP))


@lru_cache(maxsize=8)
def labels(basis: Basis) -> Labels:
    return parse_labels(basis.parts.get(_LABELS))


@lru_cache(maxsize=8)
def hl7_site(basis: Basis) -> "Site":
    from sleepbounds.hl7 import parse_site  # imported late, so that `analyze` starts faster

    return parse_site(basis.parts.get(_HL7_SITE))


def _site_rules(folder: Path | None) -> dict[str, bytes]:
    if folder is None:
        return {}
    try:
        files = [path for path in folder.iterdir() if path.suffix.lower() == ".toml" and path.name[0] != "."]
    except OSError as error:
        cause = f"cannot read {folder}: {error.strerror}"
        raise SettingsError(cause, settings.variable("rules_dir")) from None
    return {f"{RULES}site/{path.name}": settings.read_file(path, "rules_dir") for path in files}


@contextmanager
def _naming_setting(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingsError(str(error), settings.variable(field)) from None
