"""Which files of a folder belong together. `watch`, `submit` and `import` all go by this."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sleepbounds.errors import InputError, MalformedError
from sleepbounds.labfiles import Folder, folder_on_disk
from sleepbounds.labfiles.formats import UCD_SUBJECTS, files_of_each_study, shared_files, stem_of
from sleepbounds.labfiles.readers.details_file import described_by
from sleepbounds.labfiles.readers.hypnodensity import belongs_to

DONE, REJECTED = "done", "rejected"

_IGNORED = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock))|thumbs\.db|desktop\.ini",
    re.IGNORECASE | re.DOTALL,
)


class FileSet(NamedTuple):
    """The files of one export, or of several that share a file of details."""

    folder: Path
    to_open: tuple[str, ...]
    """One for each export. Empty where a file of details lies alone."""
    names: tuple[str, ...]
    """All its own files."""
    shared: tuple[str, ...] = ()
    """Files that other sets may need too."""
    named_patient: str | None = None
    """The record number that the name pattern finds in the files' names."""

    @property
    def details_files(self) -> list[str]:
        return [name for name in self.names if described_by(name)]

    @property
    def hypnodensities(self) -> list[str]:
        return [name for name in self.names if belongs_to(name)]


def parse_pattern(text: str) -> re.Pattern[str]:
    """`{patient}` is the record number, and `*` anything within one name. It is matched to a path's end."""
    if text.count("{patient}") != 1 or re.search(r"\*\{patient}|\{patient}\*", text):
        raise ValueError("write {patient} once, with no * next to it, as in {patient}_*.csv")
    parts = {"{patient}": "(?P<patient>[^/|]+?)", "*": "[^/]*?"}
    body = "".join(parts.get(part) or re.escape(part) for part in re.split(r"(\{patient}|\*)", text))
    return re.compile(rf"(?:^|/){body}\Z", re.IGNORECASE)


def files_under(root: Path) -> dict[Path, os.stat_result]:
    """Links are listed but not followed. Hidden and temporary names, `done` and `rejected` are left out."""
    found, folders = {}, [root]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if folder == root:
                raise MalformedError(f"cannot be read: {error.strerror}", str(root)) from None
            with suppress(OSError):
                found[folder] = folder.lstat()  # listed like a file, so that it is refused and not overlooked
            continue
        for entry in entries:
            if _IGNORED.fullmatch(entry.name) or (folder == root and entry.name.lower() in (DONE, REJECTED)):
                continue
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(folder / entry.name)
                else:
                    found[folder / entry.name] = entry.stat(follow_symlinks=False)
    return dict(sorted(found.items()))


def sets_among(
    paths: Iterable[Path], pattern: re.Pattern[str] | None = None, root: Path | None = None
) -> list[FileSet]:
    """The pattern sees only what is below `root`, whose own name is no patient's."""
    names_in: dict[Path, list[str]] = defaultdict(list)
    for path in paths:
        names_in[path.parent].append(path.name)
    return [each for folder, names in names_in.items() for each in _sets_in(folder, names, pattern, root)]


def alone(path: Path, pattern: re.Pattern[str] | None) -> FileSet:
    return FileSet(path.parent, (path.name,), (path.name,), (), _patient_in(path, pattern))


def check_plain(files: FileSet) -> None:
    """A link could lead out of the folder, and reading a pipe could take for ever."""
    for path in (files.folder / name for name in (*files.names, *files.shared)):
        if path.is_symlink() or not path.is_file():
            raise MalformedError("only plain files and readable folders are taken, and no link", str(path))


def _sets_in(
    path: Path, names: list[str], pattern: re.Pattern[str] | None, root: Path | None
) -> Iterator[FileSet]:
    details: dict[str, list[str]] = defaultdict(list)
    by_patient: dict[str | None, dict[str, None]] = defaultdict(dict)
    for name in names:
        if described := described_by(name) or belongs_to(name):
            details[described.casefold()].append(name)
        elif name != UCD_SUBJECTS:
            # Two beds may start in the same minute, so files that name different patients are never paired.
            by_patient[_patient_in(path / name, pattern, root)][name] = None
    sets: list[FileSet] = []
    described_sets: dict[str, FileSet] = {}
    folder = _without_faults(path)
    present = set(names)
    for patient, own in by_patient.items():
        for files in files_of_each_study(own, folder):
            keys = {key.casefold() for name in files for key in (name, Path(name).stem, stem_of(name))}
            beside = sorted(name for key in keys for name in details.get(key, ()))
            shared = tuple(name for name in shared_files(files) if name in present)
            new = FileSet(path, (files[0],), (*files, *beside), shared, patient)
            for other in {described_sets[name] for name in beside if name in described_sets}:
                sets.remove(other)
                new = _joined(other, new)
            described_sets |= dict.fromkeys((*new.details_files, *new.hypnodensities), new)
            sets.append(new)
    yield from sets
    yield from (
        FileSet(path, (), (name,)) for each in details.values() for name in each if name not in described_sets
    )


def _joined(one: FileSet, other: FileSet) -> FileSet:
    names, shared = (
        tuple(dict.fromkeys(each)) for each in (one.names + other.names, one.shared + other.shared)
    )
    return FileSet(
        one.folder, one.to_open + other.to_open, names, shared, one.named_patient or other.named_patient
    )


def _patient_in(path: Path, pattern: re.Pattern[str] | None, root: Path | None = None) -> str | None:
    found = pattern and pattern.search((path.relative_to(root) if root else path.absolute()).as_posix())
    return (found["patient"].strip() or None) if found else None


def _without_faults(path: Path) -> Folder:
    """A link or an unreadable file stands alone, and is refused in its turn."""
    folder = folder_on_disk(path)

    def head(name: str, size: int) -> bytes | None:
        with suppress(InputError, OSError):
            return None if (path / name).is_symlink() else folder.head(name, size)
        return None

    return folder._replace(head=head)
