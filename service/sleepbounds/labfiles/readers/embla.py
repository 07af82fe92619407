"""Embla and RemLogic event exports, as XML and as text."""

import re
from datetime import date, datetime, time
from xml.etree.ElementTree import Element

from sleepbounds.labfiles.clock import earliest
from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Listed, Span, fall_between
from sleepbounds.labfiles.readers import xmltree as xml
from sleepbounds.labfiles.readers.delimited import event_table, read_events
from sleepbounds.study import EventKind
from sleepbounds.tabular.spelling import parse_moment
from sleepbounds.tabular.text import fold

# The preamble lists every type of event that was exported.
_LONGEST_PREAMBLE = 300
_FIELD = re.compile(r"^\"?(Patient ID|Recording Date):\"?[\t,; ]*\"?([^\t,;\"\r\n]*)", re.MULTILINE)
_NAME = re.compile(r"^\"?Patient:\"?[\t,; ]*\"?([^\t;\"\r\n]*)", re.MULTILINE)  # it may hold a comma
_LISTED = {"SLEEP": Listed.STAGES, "APNEA": Listed.BREATHING, "HYPOPNEA": Listed.BREATHING}
_LISTED["POSITION"] = Listed.POSITIONS


def read_embla_xml(root: Element, stem: str, details: Details) -> Export:
    export = Export(study_id=stem)
    export.name_patient(*(xml.text_of(root, f"PatientInfo/{tag}") for tag in ("ID", "LastName", "FirstName")))
    for event in root.iterfind("Events/Event"):
        label, start = xml.required_text(event, "Type"), xml.moment(event, "StartTime")
        end = xml.moment(event, "StopTime") if xml.text_of(event, "StopTime") else None
        fall, lowest = _fall(event) if label.upper() == "DESAT" else (None, None)
        export.add(
            Span(label, start, None, xml.line_of(event), end=end, desaturation=fall, lowest_spo2=lowest)
        )
    _classify(export)
    return export


def read_embla_text(content: bytes, stem: str, details: Details) -> Export:
    table = event_table(content, details, _LONGEST_PREAMBLE)
    export = read_events(table, stem, details)
    _classify(export)
    if not any(span.listed is Listed.POSITIONS for span in export.spans):
        positions = {row.line: row.get("position") for row in table}
        for epoch in [span for span in export.spans if span.listed is Listed.STAGES]:
            if position := positions[epoch.place]:
                export.add(epoch._replace(label=position, listed=Listed.POSITIONS))
    fields = {name: value.strip() for name, value in _FIELD.findall(table.preamble)}
    export.name_patient(fields.get("Patient ID", ""))
    if name := _NAME.search(table.preamble):
        export.name = name[1].strip(", ")
    clocks = [span.onset for span in export.spans if isinstance(span.onset, time)]
    if clocks and (written := fields.get("Recording Date")):
        try:
            day = parse_moment(written, details.date_order)
        except ValueError:
            day = None
        if isinstance(day, date):
            export.started = datetime.combine(day, earliest(clocks))
        else:
            export.unreadable("recording date")
    return export


def _fall(event: Element) -> tuple[float | None, float | None]:
    """A desaturation's depth, and the SpO2 at its end."""
    values = {fold(xml.text_of(each, "Key")): each for each in event.iter("Parameter")}

    def value(key: str) -> float | None:
        return xml.optional_number(values[key], "Value") if key in values else None

    lowest = xml.number_or_nan(values["endofdesat"], "Value") if "endofdesat" in values else None
    return value("spo2drop") or fall_between(value("beginofdesat"), value("endofdesat")), lowest


def _classify(export: Export) -> None:
    """Note each span's section, which the first word of its type gives."""
    # Beside RESP-RERA, AROUSAL-RERA is the arousal that ends it, and no second RERA.
    has_reras = any(span.label.upper() == "RESP-RERA" for span in export.spans)
    export.spans = [
        span._replace(label=EventKind.AROUSAL)
        if has_reras and span.label.upper() == "AROUSAL-RERA"
        else span._replace(listed=_LISTED.get(span.label.upper().partition("-")[0]))
        for span in export.spans
    ]
