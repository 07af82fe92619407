"""Telling a lab file's format from its name and content. Most readers are imported when needed."""

import re
from collections.abc import Collection
from pathlib import PurePath

from sleepbounds.errors import MalformedError
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export
from sleepbounds.labfiles.folder import Folder
from sleepbounds.labfiles.labels import Labels
from sleepbounds.labfiles.nsrr_cohorts import apply_cohort
from sleepbounds.labfiles.readers import domino
from sleepbounds.study import Draft
from sleepbounds.tabular.text import BEFORE_TEXT

UCD_SUBJECTS = "subjects.csv"
_UCD_NAME = re.compile(r"(.*)_(stage|respevt)(\.txt)", re.IGNORECASE)
_EDF_START = re.compile(rb"0 {7}[^\r\n]{160}\d\d\D\d\d\D")
_EMBLA_TITLE = re.compile(rb"(RemLogic|Somnologica|Embla)\b.{0,40}Export|Events Included:")
_LUNA_HEADER = re.compile(rb"^\W*class\Winstance\W", re.MULTILINE)
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office document; save the sheet as .xlsx or CSV",
    b"%PDF": "a PDF; export the scored events and stages, not the report",
    b"\x1f\x8b": "a gzip archive; unpack it",
}


def draft_lab_file(
    data: bytes | memoryview, name: str, details: Details, labels: Labels, folder: Folder
) -> Draft:
    """Read a lab's export, with `details` applied. A memoryview of a mapped file spares loading an EDF."""
    from sleepbounds.labfiles.interpret import interpret

    path = PurePath(name)
    export = _read(data, path, details, folder)
    apply_cohort(export, path.stem)
    return interpret(export, details, labels)


def files_of_each_study(names: Collection[str], folder: Folder) -> list[list[str]]:
    """Some files of one folder, by study. The first of each is opened, and the rest are read with it."""
    sets = domino.nights_of(domino.channels_in(folder, names))
    sets += [
        [name, pair[0]]
        for name in names
        if (pair := _ucd_pair(name)) and pair[1] == name and pair[0] in names
    ]
    followers = {name for each in sets for name in each[1:]} | set(shared_files(names))
    by_first = {each[0]: each for each in sets}
    return [by_first.get(name, [name]) for name in names if name not in followers]


def one_for_each_study(names: Collection[str], folder: Folder) -> list[str]:
    return [each[0] for each in files_of_each_study(names, folder)]


def shared_files(names: Collection[str]) -> list[str]:
    """What these files may need that belongs to no one study: UCD's table of starts."""
    return [UCD_SUBJECTS] if any(map(_ucd_pair, names)) else []


def stem_of(name: str) -> str:
    """A file's name without its extension, and without what tells the halves of a pair apart."""
    found = _UCD_NAME.fullmatch(name)
    return found[1] if found else PurePath(name).stem


def nights_in(folder: Folder) -> list[str]:
    """One file of each Domino export."""
    return [night[0] for night in domino.nights_of(domino.channels_in(folder, folder.names()))]


def companions_in(folder: Folder) -> dict[str, frozenset[str]]:
    return domino.companions_of(domino.channels_in(folder, folder.names()))


def _ucd_pair(name: str) -> tuple[str, str] | None:
    if not (found := _UCD_NAME.fullmatch(name)):
        return None
    stage, events = ("STAGE", "RESPEVT") if found[2].isupper() else ("stage", "respevt")
    return f"{found[1]}_{stage}{found[3]}", f"{found[1]}_{events}{found[3]}"


def _read(data: bytes | memoryview, path: PurePath, details: Details, folder: Folder) -> Export:
    head, suffix = bytes(data[:1024]), path.suffix.lower()
    for signature, kind in _OTHER_KINDS.items():
        if head.startswith(signature):
            raise MalformedError(f"this is {kind}")
    if suffix == ".edf" or _EDF_START.match(head):
        from sleepbounds.labfiles.readers.edf import read_edf

        return read_edf(data, path.stem)
    content = bytes(data)
    if pair := _ucd_pair(path.name):
        from sleepbounds.labfiles.readers.ucd import read_ucd

        def fetch(name: str) -> bytes | None:
            return content if name.lower() == path.name.lower() else folder.read(name)

        return read_ucd(path.name.rpartition("_")[0], (*pair, UCD_SUBJECTS), details, fetch)
    if suffix in (".xml", ".rml") or head.lstrip(BEFORE_TEXT).startswith(b"<"):
        return _read_xml(content, path.stem, details)
    if channel := domino.channel_of(path.name, head):
        return domino.read_domino(channel, content, details, folder)
    letters = head.replace(b"\0", b"")  # so that UTF-16 matches too
    if suffix == ".annot" or _LUNA_HEADER.search(letters):
        from sleepbounds.labfiles.readers.luna import read_luna

        return read_luna(content, path.stem, details)
    if _EMBLA_TITLE.search(letters):
        from sleepbounds.labfiles.readers.embla import read_embla_text

        return read_embla_text(content, path.stem, details)
    from sleepbounds.labfiles.readers.delimited import event_table, read_events

    return read_events(event_table(content, details), path.stem, details)


def _read_xml(data: bytes, stem: str, details: Details) -> Export:
    from sleepbounds.labfiles.readers.alice import read_alice
    from sleepbounds.labfiles.readers.compumedics import read_nsrr, read_profusion
    from sleepbounds.labfiles.readers.embla import read_embla_xml
    from sleepbounds.labfiles.readers.xmltree import parse_xml

    readers = {"PatientStudy": read_alice, "PSGAnnotation": read_nsrr, "CMPStudyConfig": read_profusion}
    readers["EventExport"] = read_embla_xml
    root = parse_xml(data, readers)
    return readers[root.tag](root, stem, details)
