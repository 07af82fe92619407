"""Philips Alice and Sleepware RML."""

from datetime import datetime
from xml.etree.ElementTree import Element

from sleepbounds.errors import Option, UnsoundError, quoted
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Listed, Span
from sleepbounds.labfiles.readers import xmltree as xml

_LISTED = {"Respiratory": Listed.BREATHING} | dict.fromkeys(["Cardiac", "Nasal", "User"], Listed.OTHER)
_CHILDREN = ("pediatric", "child", "infant", "neonate")


def read_alice(root: Element, stem: str, details: Details) -> Export:
    sessions = root.findall("Acquisition/Sessions/Session")
    if not sessions:
        raise xml.fault(root, "there is no Acquisition/Sessions/Session, which gives the recording's length")
    first = sessions[0]
    export = Export(study_id=stem, length_s=sum(xml.number(session, "Duration") for session in sessions))
    if not isinstance(details.start, datetime) and xml.text_of(first, "RecordingStart"):
        export.started = export.optional(
            "start of the recording", lambda: xml.moment(first, "RecordingStart")
        )
    if (patient := root.find("Patient")) is not None:
        _read_patient(patient, root.get("EncryptionType", "0") not in ("", "0"), export, details)
    for event in root.iterfind("ScoringData/Events/Event"):
        export.add(_event(event))
    # A session's times count from its own start.
    for name in ("LightsOff", "LightsOn") if len(sessions) == 1 else ("LightsOff",):
        if (at_s := xml.number_or_nan(first, name)) is not None:
            export.add(Span(name, at_s, None, xml.line_of(first)))
    for stage in _scorer_stages(root):
        export.add(_change(stage, "Type", Listed.STAGES))
        if len(sessions) > 1 and xml.number(stage, "Start") > (export.length_s or 0):
            raise xml.fault(
                stage, "this stage starts after the sessions' total length, so its end is not known"
            )
    for position in root.iter("BodyPositionItem"):
        export.add(_change(position, "Position", Listed.POSITIONS))
    return export


def _event(event: Element) -> Span:
    label, listed = xml.required_text(event, "Type"), _LISTED.get(event.get("Family", ""))
    return Span(
        label,
        xml.number(event, "Start"),
        xml.optional_number(event, "Duration"),
        xml.line_of(event),
        # Every hypopnea has SpO2 readings around it, also where the scorer saw no desaturation.
        desaturation=None if listed else xml.fall(event, "O2Before", "O2Min"),
        listed=listed,
        lowest_spo2=xml.number_or_nan(event, "O2Min"),
    )


def _change(element: Element, label: str, listed: Listed) -> Span:
    name, start_s = xml.required_text(element, label), xml.number(element, "Start")
    return Span(name, start_s, None, xml.line_of(element), listed=listed)


def _scorer_stages(root: Element) -> list[Element]:
    """The scorer's stages, never `MachineStaging`. If there are several, `StagingDisplay` picks one."""
    staging = root.find("ScoringData/StagingData")
    if staging is None:
        return []
    systems = [system for system in staging.iterfind("UserStaging/*") if len(system)]
    if len(systems) > 1:
        systems = [system for system in systems if system.tag == f"{staging.get('StagingDisplay')}Staging"]
        if len(systems) != 1:
            raise xml.fault(
                staging, "the night is staged in several ways, and StagingDisplay names none of them"
            )
    return systems[0].findall("Stage") if systems else []


def _read_patient(patient: Element, encrypted: bool, export: Export, details: Details) -> None:
    record_number = xml.text_of(patient, "PatientID")
    if encrypted and record_number:
        export.skipped["patient id", "encrypted, so it is unknown"] += 1
    else:
        names = (xml.text_of(patient, f"ContactInfo/{name}") for name in ("LastName", "FirstName"))
        export.name_patient(record_number, *names)
    # .NET writes a date that was never set as the year 1.
    if xml.text_of(patient, "BirthDate")[:4] not in ("", "0001"):
        birth = export.optional("birth date", lambda: xml.moment(patient, "BirthDate"))
        export.birth_date = birth.date() if birth else None
    kind = patient.get("PatientType", "Adult")
    if not (export.birth_date or details.birth_date) and kind.lower() in _CHILDREN:
        cause = (
            f"the patient's type is {quoted(kind)}, and a child's thresholds need ",
            Option("birth-date"),
        )
        raise UnsoundError(cause, f"line {xml.line_of(patient)}")
