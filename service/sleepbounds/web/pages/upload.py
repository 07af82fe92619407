"""A lab's file in, its report out. Neither is stored."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from flask import Response, request, url_for

from sleepbounds import api
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.ingest.reading import Source, naming, read_source
from sleepbounds.labfiles import DateOrder, Details, StampedAt, folder_of, one_for_each_study
from sleepbounds.labfiles.details import parse_pap_start, parse_start, parse_zone
from sleepbounds.report.document import report_html
from sleepbounds.report.letter import letter_html
from sleepbounds.rules import Policy
from sleepbounds.study import Condition, EventKind, HypopneaRule, StudyType, study_digest
from sleepbounds.study.limits import (
    LONGEST_EPOCH_S,
    MAX_BODY_MASS_INDEX,
    MAX_BYTES,
    MAX_EPWORTH,
    MAX_RECORDING_HOURS,
)
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.bodies import turn_to_parse
from sleepbounds.web.middleware.gate import needs, note_patients, takes_cookie
from sleepbounds.web.pages.forms import Form, Parser, day, number, one_of, whole
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.routes.reports import document_response

_Choice = TypeVar("_Choice", bound=StrEnum)

# By the names of the command line's options, which the readers' messages use.
LABELS = {
    "patient": "Patient",
    "patient-name": "Name",
    "study-id": "Accession number",
    "birth-date": "Birth date",
    "epworth": "Epworth score",
    "bmi": "Body mass index",
    "condition": "Symptoms and conditions",
    "study-type": "Type of study",
    "hypopnea-rule": "Hypopnea rule",
    "scored": "Also looked for",
    "start": "Start of the recording",
    "time-zone": "Time zone",
    "date-order": "Order of dates",
    "stamped-at": "An event's time marks its",
    "epoch-seconds": "Epoch length",
    "recording-hours": "Length of the recording",
    "pap-start": "Start of PAP",
}
SCORED = (EventKind.HYPOPNEA, EventKind.RERA, EventKind.DESATURATION, EventKind.LEG_MOVEMENT)
_OPTION = re.compile(rf"`?--({'|'.join(LABELS)})\b`?")


@pages.route(f"{PRIVATE}/upload", methods=["GET", "POST"])
@needs(Scope.SUBMIT, Scope.READ)
@takes_cookie
def upload() -> Response:
    form = Form(request.form)
    if request.method == "POST":
        try:
            details = _details(form)
            if not form.problems:
                return _report(details)
        except InputError as error:
            form.problems["files"] = _OPTION.sub(lambda option: f"“{LABELS[option[1]]}”", str(error))

    book = current_service().basis.rules
    rules = [(rule, book.get(rule).title) for rule in book.ids]
    return page(
        "upload", form.status, form=form, labels=LABELS, conditions=Condition, scored=SCORED, rules=rules
    )


def _report(details: Details) -> Response:
    basis, wanted = current_service().basis, request.form.get("format")
    with turn_to_parse(request.content_length or MAX_BYTES):
        sent = [file for file in request.files.getlist("files") if file.filename]
        files = {str(file.filename): file.read() for file in sent}
        firsts = one_for_each_study(files, folder_of(files))
        if len(firsts) != 1 or len(files) < len(sent):
            raise InputError("Choose the file of one study, or all the files of one export.")
        [name] = firsts
        study = read_source(Source(Path(name), files[name]), details, basis, folder_of(files))
        with naming(name):
            policy = Policy.STANDARD if wanted == "letter" else None
            result = api.analyze(study, policy=policy, basis=basis).result
    if study.patient:
        note_patients(study.patient.key)
    name = f"{study.day or 'undated'}-{study_digest(study)[:8]}"
    if wanted == "letter":
        html = letter_html(result, request.form.get("rule") or result.headline, basis.rules, study)
        return document_response(html, True, f"sleep-letter-{name}")
    html = report_html(result, study, links={"Another file": url_for(".upload")})
    return document_response(html, wanted == "pdf", f"sleep-report-{name}")


def _details(form: Form) -> Details:
    return Details(
        patient=form.get("patient", str),
        patient_name=form.get("patient-name", str),
        study_id=form.get("study-id", str),
        birth_date=form.get("birth-date", day),
        epworth=form.get("epworth", whole(MAX_EPWORTH)),
        body_mass_index=form.get("bmi", number(1, MAX_BODY_MASS_INDEX)),
        conditions=form.each("condition", _member(Condition)),
        problem_list_complete="problem-list-complete" in form.values or None,
        study_type=form.get("study-type", _member(StudyType)),
        hypopnea_rule=form.get("hypopnea-rule", _member(HypopneaRule)),
        scored=form.each("scored", _member(SCORED)),
        start=form.get("start", parse_start),
        time_zone=form.get("time-zone", parse_zone),
        date_order=form.get("date-order", _member(DateOrder)),
        stamped_at=form.get("stamped-at", _member(StampedAt)) or StampedAt.START,
        epoch_s=form.get("epoch-seconds", number(1, LONGEST_EPOCH_S)),
        recording_hours=form.get("recording-hours", number(0.01, MAX_RECORDING_HOURS)),
        pap_start=form.get("pap-start", parse_pap_start),
    )


def _member(choices: Iterable[_Choice]) -> Parser[_Choice]:
    return one_of({choice.value: choice for choice in choices})
