"""A set of files as submissions, each under the one patient that all its sources agree on."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from sleepbounds.analysis import Basis
from sleepbounds.errors import IncompleteError, InUseError, UnsoundError, quoted
from sleepbounds.hl7.authorities import Authority, system_of
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.ingest.file_sets import FileSet
from sleepbounds.ingest.payload import Payload, submission_of
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import Source, media_type_of, naming, sources_in
from sleepbounds.labfiles import Details, Folder, folder_on_disk
from sleepbounds.labfiles.identity import Identity, keys_of
from sleepbounds.labfiles.readers.details_file import read_details
from sleepbounds.labfiles.readers.hypnodensity import parse_hypnodensity
from sleepbounds.study import Identifier, Patient, Study
from sleepbounds.study.patient_key import keys_agree, patient_named, patient_numbered

_Sent = TypeVar("_Sent")


class Filing(NamedTuple):
    """One study of a set, not yet read."""

    source: Source
    details: Details
    """Its `patient` is the command's own, which is checked against the file's as that is read."""
    folder: Folder
    claims: dict[str, str]
    """The patient that each source names, such as a file of details or the name pattern."""

    def read(self, basis: Basis) -> Study:
        study, identity = self._unnamed(basis), Identity(self.details.must_agree)
        with naming(self.source.place):
            return replace(
                study, patient=identity.named(self._agreed(study.patient), self.details.patient_name)
            )

    def _unnamed(self, basis: Basis) -> Study:
        """The study without the given name. A name needs a patient, and only a claim may supply one."""
        details = replace(self.details, patient_name=None) if self.claims else self.details
        return read_source(self.source, details, basis, self.folder)

    def send(
        self, study: Study, basis: Basis, submit: Callable[[Payload], _Sent], *, unidentified: bool = False
    ) -> _Sent:
        """`study` is what `read` gave. A bare record number takes the site's authority."""
        details = self.details
        if self.claims and study.patient and self._lacks_patient(basis):
            details = replace(details, patient=study.patient.key)

        def under(patient: Patient | None) -> _Sent:
            payload = submission_of(
                study, self.source, details, basis, unidentified=unidentified, under=patient
            )
            return submit(payload)

        is_ours_to_name = details.patient or not media_type_of(self.source)
        qualified = _with_authority(study.patient, basis) if is_ours_to_name else None
        with naming(self.source.place):
            try:
                return under(qualified)
            except InUseError:
                if not qualified:
                    raise
            return under(None)  # it was stored before the site named its authority, and stays one study

    def _lacks_patient(self, basis: Basis) -> bool:
        """Whether a Bundle or a message cannot go as it is, since it does not name the agreed patient."""
        if not media_type_of(self.source):
            return True
        own = self._unnamed(basis).patient
        return own != self._agreed(own)

    def _agreed(self, patient: Patient | None) -> Patient | None:
        origin = "--patient" if self.details.patient else "the file"
        for source, name in self.claims.items():
            claimed = patient_named(name)
            if patient is None:
                patient, origin = claimed, source
            elif _is_bare(patient) and not _is_bare(claimed) and _answers_to(claimed, patient):
                patient = replace(claimed, family_name=patient.family_name, given_name=patient.given_name)
            elif not _answers_to(patient, claimed):
                both = f"{quoted(patient.key.lstrip('|'))} in {origin}, but {quoted(name)} in {source}"
                raise UnsoundError(f"the patient is {both}")
        return patient


def filings_in(files: FileSet, details: Details, *, is_named_file: bool = False) -> Iterator[Filing]:
    """For a folder, the patient of `details` is one more claim, which nothing can override."""
    folder = folder_on_disk(files.folder).only((*files.names, *files.shared))
    if not files.to_open:
        raise IncompleteError("no export of this name is beside it", str(files.folder / files.names[0]))
    claims = {"--patient": details.patient} if details.patient and not is_named_file else {}
    own, override = details, details.patient if is_named_file else None
    for name in files.details_files:
        with naming(str(files.folder / name)):
            own = read_details(folder.read(name) or b"", replace(own, patient=None))
        if own.patient:
            claims[quoted(name, 200)] = own.patient
    if files.named_patient:
        claims["the file's name"] = files.named_patient

    def sources() -> Iterator[Source]:
        return (source for name in files.to_open for source in sources_in(files.folder / name))

    def has_several() -> bool:
        return bool(list(islice(sources(), 1, 2)))

    if (own.study_id, own.start) != (details.study_id, details.start) and has_several():
        cause = "study-id and start belong to one study, and it describes several"
        raise UnsoundError(cause, str(files.folder / files.details_files[0]))
    for name in files.hypnodensities:
        with naming(place := str(files.folder / name)):
            if len(files.hypnodensities) > 1 or has_several():
                raise UnsoundError("one hypnodensity goes with one night, and here are several of either")
            own = replace(
                own, hypnodensity=own.hypnodensity or parse_hypnodensity(folder.read(name) or b"", place)
            )
    for source in sources():
        yield Filing(source, replace(own, patient=override), folder, claims)


def _is_bare(patient: Patient) -> bool:
    return patient.key.startswith("|")


def _answers_to(patient: Patient, name: Patient) -> bool:
    """Nobody watches a folder as it is filed, so here a number never agrees with a FHIR id."""
    return any(keys_agree(key, name.key) for key in keys_of(patient) if ("|" in key) == ("|" in name.key))


def _with_authority(patient: Patient | None, basis: Basis) -> Patient | None:
    """None unless this is a bare record number, and the site says whose numbers those are."""
    site = hl7_site(basis)
    if not (patient and _is_bare(patient) and site.patient_authority):
        return None
    number = Identifier(system_of(Authority(site.patient_authority), site), patient.key.removeprefix("|"))
    return patient_numbered(number, patient.family_name, patient.given_name)
