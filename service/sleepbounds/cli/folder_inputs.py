"""The files and folders that `submit` and `import` are given, study by study."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from sleepbounds.errors import InputError, MalformedError
from sleepbounds.ingest.file_sets import FileSet, alone, check_plain, files_under, sets_among
from sleepbounds.ingest.filing import Filing, filings_in
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.formats import shared_files


def filings_of(
    paths: Sequence[Path],
    details: Details,
    pattern: re.Pattern[str] | None,
    refuse: Callable[[InputError], None],
) -> Iterator[Filing]:
    """A file that is named brings the rest of its set, and no set is read twice."""

    @cache
    def sets_by_name(folder: Path) -> dict[str, FileSet]:
        with suppress(OSError):
            sets = sets_among(sorted(each for each in folder.iterdir() if each.is_file()), pattern)
            return {name: each for each in sets for name in each.names}
        return {}

    def sets_of(path: Path) -> list[FileSet]:
        if not path.is_dir():
            beside = sets_by_name(path.parent)
            if files := beside.get(path.name):
                return [files._replace(to_open=(path.name,)) if path.name in files.to_open else files]
            return [] if path.name in shared_files(beside) else [alone(path, pattern)]
        under = files_under(path)
        root = path if any(each.parent != path for each in under) else None  # or else it may be one patient's
        if not (found := sets_among(under, pattern, root)):
            raise MalformedError("this folder holds no export", str(path))
        if len(found) > 1 and (details.study_id or isinstance(details.start, datetime)):
            raise InputError(
                "--study-id and a dated --start belong to one study, and it holds several", str(path)
            )
        return found

    seen: set[FileSet] = set()
    for path in paths:
        try:
            sets = [each for each in sets_of(path) if each not in seen]
        except InputError as error:
            refuse(error)
            continue
        seen.update(sets)
        for files in sets:
            try:
                if path.is_dir():
                    check_plain(files)
                yield from filings_in(files, details, is_named_file=not path.is_dir())
            except InputError as error:
                refuse(error)
