"""A submission Bundle as a draft of a study. The order of its entries means nothing."""

from datetime import UTC, tzinfo

import msgspec

from sleepbounds.errors import TooLargeError, UnsoundError
from sleepbounds.fhir import structs, times
from sleepbounds.fhir.decoding import decode, entry_path
from sleepbounds.fhir.submission.code_map import CodeMap, words_of
from sleepbounds.fhir.submission.conditions import WHY_VOID, is_void, named_by, read_problem
from sleepbounds.fhir.submission.observations import VOID_STATUSES, ObservationReader
from sleepbounds.fhir.submission.references import Resolver, aliases_of, link_to, sole_patient
from sleepbounds.fhir.submission.values import optional, refuse_modifier
from sleepbounds.study import Draft, Link, Problem
from sleepbounds.study.limits import MAX_REFERENCE_CHARS
from sleepbounds.study.terms import POLYSOMNOGRAPHY_PANEL, POLYSOMNOGRAPHY_REPORT


def draft_bundle(data: bytes | str, codes: CodeMap) -> Draft:
    bundle = decode(data, structs.Bundle, "Bundle")
    if any(link.relation == "next" for link in bundle.link):
        raise UnsoundError(
            "this is one page of a search, so events are missing: send all pages as one", "Bundle.link"
        )
    entries = bundle.entry

    def zone_at(entry: int) -> tzinfo:
        observation = entries[entry].resource
        assert isinstance(observation, structs.Observation)
        moment = times.effective(observation, entry_path(entry))[1]
        return (moment and moment.tzinfo) or UTC

    observations, others = {}, []
    for at, entry in enumerate(entries):
        if entry.modifier_extension:  # checked here to save building a place for every entry
            refuse_modifier(entry.modifier_extension, f"Bundle.entry[{at}]")
        if type(entry.resource) is structs.Observation:
            observations[at] = entry.resource
        elif entry.resource is not None:
            others.append((at, entry))
    draft, links = Draft(entry_path, zone_at=zone_at), Resolver(entry for _, entry in others)
    reader = ObservationReader(draft, codes, links)
    reader.read(observations)
    _read_others(others, reader.subjects, draft, codes, links)
    _refuse_long_references(draft)
    return draft


def draft_patient(data: bytes | str, codes: CodeMap, subject: Link) -> Draft:
    """From the Patient resources alone. `subject` is how the Observations name the patient."""
    entries = enumerate(decode(data, structs.Bundle, "Bundle").entry)
    patients = [(at, entry) for at, entry in entries if isinstance(entry.resource, structs.Patient)]
    draft = Draft(entry_path)
    _read_others(patients, {subject: 0}, draft, codes, Resolver(()))
    return draft


def _refuse_long_references(draft: Draft) -> None:
    """Every resource of the result repeats these references, so long ones would multiply its size."""
    links = (draft.patient and draft.patient.link, draft.encounter, *draft.orders)
    if len(msgspec.json.encode((draft.identifier, links))) > MAX_REFERENCE_CHARS:
        raise TooLargeError(
            "the study's identifier and its references to the patient, the encounter and the orders "
            f"are over the limit of {MAX_REFERENCE_CHARS:,} characters in all",
            "Bundle",
        )


def _read_others(
    entries: list[tuple[int, structs.Entry]],
    subjects: dict[Link, int],
    draft: Draft,
    codes: CodeMap,
    links: Resolver,
) -> None:
    patients, reports = [], []
    for at, entry in entries:
        resource, place, subject = entry.resource, entry_path(at), None
        if isinstance(resource, structs.Patient):
            refuse_modifier(resource.modifier_extension, place)
            patients.append((resource, entry.full_url, at))
        elif isinstance(resource, structs.Condition) and is_void(resource, place):
            draft.skip("Condition", WHY_VOID)
            draft.refuted |= named_by(resource, codes, place)
        elif isinstance(resource, structs.Condition):
            refuse_modifier(resource.modifier_extension, place)
            problem = Problem(None)  # an entry that cannot be read could be any condition
            with optional("Condition", draft):
                problem = read_problem(resource, codes, place)
            draft.problems.append(problem)
            subject = resource.subject
        elif isinstance(resource, structs.DiagnosticReport) and resource.status not in VOID_STATUSES:
            reports.append(resource)
            subject = resource.subject
        else:
            draft.skip(type(resource).__name__, "not a resource that is read")
        if link := links.link(subject):
            subjects.setdefault(link, at)
    draft.patient = sole_patient(subjects, patients)
    if draft.patient:
        draft.aliases = aliases_of(draft.patient, [resource for resource, _, _ in patients])
    for patient, _, at in patients:
        birth = draft.birth
        if patient.birth_date:
            with optional("birth date", draft):
                birth = times.days(patient.birth_date, f"{entry_path(at)}.birthDate")
        if draft.birth not in (None, birth):
            raise UnsoundError("the patient is given twice, with different birth dates", entry_path(at))
        draft.birth = birth
    _name_lab_report(reports, draft, links)


def _name_lab_report(reports: list[structs.DiagnosticReport], draft: Draft, links: Resolver) -> None:
    """Link the study to the Bundle's sleep report. If there are several, link to none rather than guess."""
    candidates = [report for report in reports if _is_of_sleep(report.code)]
    if len(candidates) == 1:
        report = candidates[0]
        draft.lab_report = link_to(report)
        draft.orders = draft.orders or set(filter(None, map(links.link, report.based_on)))
        draft.encounter = draft.encounter or links.link(report.encounter)
    if unused := len(reports) - (len(candidates) == 1):
        draft.skip("DiagnosticReport", "not known to be the report of this study", unused)


def _is_of_sleep(code: structs.Concept) -> bool:
    words = words_of(code).casefold()
    signs = (POLYSOMNOGRAPHY_REPORT.code, POLYSOMNOGRAPHY_PANEL.code, "sleep", "somno", "psg", "hsat")
    return any(sign in words for sign in signs)
