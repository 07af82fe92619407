"""Compumedics Profusion XML, and the XML into which the National Sleep Research Resource rewrites it."""

from xml.etree.ElementTree import Element

from sleepbounds.labfiles.details import Details
from sleepbounds.labfiles.export import Export, Listed, Span
from sleepbounds.labfiles.readers import xmltree as xml
from sleepbounds.study import HypopneaRule
from sleepbounds.tabular.text import fold

_LISTED = {"stages": Listed.STAGES, "respiratory": Listed.BREATHING}


def read_nsrr(root: Element, stem: str, details: Details) -> Export:
    """The file's date is a placeholder, put there to hide the real one, and is not read."""
    export = Export(study_id=stem.removesuffix("-nsrr"), epoch_s=xml.optional_number(root, "EpochLength"))
    # Only the NSRR writes this format, so the rule holds however the file has been renamed.
    export.hypopnea_rule = HypopneaRule.AIRFLOW_ONLY
    for event in root.iterfind("ScoredEvents/ScoredEvent"):
        concept = xml.required_text(event, "EventConcept")
        if fold(concept) == "recordingstarttime":
            export.length_s = xml.optional_number(event, "Duration")
            continue
        listed = _LISTED.get(fold(xml.text_of(event, "EventType").partition("|")[0]))
        export.add(_event(event, concept, xml.fall(event, "SpO2Baseline", "SpO2Nadir"), listed))
    return export


def read_profusion(root: Element, stem: str, details: Details) -> Export:
    export = Export(study_id=stem.removesuffix(".edf").removesuffix("-profusion"), used_by_nsrr=True)
    for event in root.iterfind("ScoredEvents/ScoredEvent"):
        export.add(
            _event(event, xml.required_text(event, "Name"), xml.optional_number(event, "Desaturation"))
        )
    if stages := root.findall("SleepStages/SleepStage"):
        epoch_s = details.epoch_s or xml.number(root, "EpochLength")
        if not epoch_s:
            raise xml.fault(root, "EpochLength is 0")
        export.length_s, export.epoch_s = len(stages) * epoch_s, epoch_s
        for epoch, stage in enumerate(stages):
            label = f"Profusion stage {(stage.text or '').strip()}"
            export.add(Span(label, epoch * epoch_s, epoch_s, xml.line_of(stage), listed=Listed.STAGES))
    return export


def _event(event: Element, label: str, desaturation: float | None, listed: Listed | None = None) -> Span:
    start_s, duration_s = xml.number(event, "Start"), xml.optional_number(event, "Duration")
    lowest = xml.number_or_nan(event, "SpO2Nadir") or xml.number_or_nan(event, "LowestSpO2")
    return Span(
        label,
        start_s,
        duration_s,
        xml.line_of(event),
        desaturation=desaturation,
        listed=listed,
        lowest_spo2=lowest,
    )
