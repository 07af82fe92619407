"""The files that sleep labs export, read into drafts of a study.

Each reader in `readers` yields labelled spans of time (an `Export`). One step, `interpret`, then puts them on
one clock and looks up their labels. The plain night, panel and cohort table readers do not need that step.
"""

from sleepbounds.labfiles.details import Details, StampedAt, apply_details
from sleepbounds.labfiles.folder import Folder, folder_of, folder_on_disk
from sleepbounds.labfiles.formats import companions_in, draft_lab_file, nights_in, one_for_each_study
from sleepbounds.labfiles.labels import UNKNOWN_LABEL, Labels, parse_labels
from sleepbounds.tabular.spelling import DateOrder

__all__ = [
    "UNKNOWN_LABEL",
    "DateOrder",
    "Details",
    "Folder",
    "Labels",
    "StampedAt",
    "apply_details",
    "companions_in",
    "draft_lab_file",
    "folder_of",
    "folder_on_disk",
    "nights_in",
    "one_for_each_study",
    "parse_labels",
]
