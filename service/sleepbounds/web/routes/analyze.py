"""`$analyze` and `$add-facts`, waiting or by FHIR's asynchronous pattern, and the dry run `$validate`."""

import hmac
import re
import threading
from http import HTTPStatus

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import Forbidden, Gone, NotFound

from sleepbounds.app.amending.late_facts import add_facts
from sleepbounds.app.intake.admission import withdrawn_error
from sleepbounds.app.intake.submit import Submission, submit
from sleepbounds.app.intake.validation import validate
from sleepbounds.app.jobs.status import find_job, wait_for, withdrawal_of
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.auth import Scope
from sleepbounds.errors import MalformedError
from sleepbounds.fhir.outcome import issue, issue_for, outcome, outcome_of
from sleepbounds.fhir.results.bundle import served_from
from sleepbounds.fhir.submission.added import read_added
from sleepbounds.fhir.submission.parameters import unwrap
from sleepbounds.ingest.basis import code_map
from sleepbounds.ingest.reading import read_options
from sleepbounds.ingest.text import fhir_text
from sleepbounds.record import digest_of
from sleepbounds.record.revisions import Standing
from sleepbounds.store.work.jobs import Job, JobState
from sleepbounds.web.context import current_service, fhir_response, fhir_url
from sleepbounds.web.middleware.errors import ISSUE_CODES, outcome_for, status_of
from sleepbounds.web.middleware.formats import posted_resource
from sleepbounds.web.middleware.gate import current_access, current_caller, needs, note_job

MAX_WARNINGS = 100

THREADS = 256
"""The server's request threads. Waiting posts may not take them all, or probes would go unanswered."""
_waiting = threading.BoundedSemaphore(THREADS - 56)

routes = Blueprint("analyze", __name__, url_prefix="/fhir")


@routes.post("/$analyze")
@needs(Scope.SUBMIT)
def analyze() -> Response:
    return _answer(_submit())


@routes.post("/DiagnosticReport/<report_id>/$add-facts")
@needs(Scope.SUBMIT)
def facts(report_id: str) -> Response:
    """Any revision's id names the study, and its current revision is amended."""
    service, caller = current_service(), current_caller()
    named = find_job(service, report_id)
    if named is None:
        raise NotFound("no report has this id")
    note_job(named.id, f"DiagnosticReport/{named.id}")
    if Scope.READ not in caller.scopes and caller.name != named.caller:
        raise Forbidden("the answer holds the result, so another sender's study needs the read scope too")
    with posted_resource() as posted:
        bundle, options = unwrap(fhir_text(*posted))
    if options or any(not name.startswith("_") for name in request.args):
        raise MalformedError("$add-facts takes no options; the study keeps those that it was sent with")
    about, added = read_added(bundle, code_map(service.basis))
    return _answer(add_facts(service, named.study_id, about, added, current_access()).job)


def _answer(job: Job) -> Response:
    if _prefers_async():
        return _accepted(job)
    job = waited_for(job)
    if result := _result(job):
        return fhir_response(result[0], 200, result[1])
    if job.state is not JobState.FAILED:
        return _accepted(job)
    code, failure = _failure(job)
    return fhir_response(failure, code)


@routes.post("/$validate")
@routes.post("/Bundle/$validate")
@needs(Scope.SUBMIT)
def validation() -> Response:
    """As FHIR asks, the answer is `200` whether or not the Bundle is valid."""
    with posted_resource() as (body, media_type):
        found = validate(current_service(), body, media_type, list(request.args.items(multi=True)))
    if found.refusal:
        verdict = issue_for(ISSUE_CODES[status_of(found.refusal)], found.refusal)
    else:
        verdict = issue("informational", "$analyze would accept this Bundle", severity="information")
    skipped = [f"{each.count} of {each.what} would be skipped: {each.reason}" for each in found.skipped]
    issues = [
        verdict,
        *(issue_for("structure", fault) for fault in found.faults),
        *(issue("informational", text, severity="warning") for text in skipped[:MAX_WARNINGS]),
    ]
    return fhir_response(outcome_of(issues))


@routes.get("/jobs/<job_id>")
@needs(Scope.SUBMIT, Scope.READ)
def status(job_id: str) -> Response:
    job = _own_job(job_id, "Task")
    if not job.has_ended:
        return _accepted(job)
    entry: dict[str, object]
    if result := _result(job):
        entry = {"resource": msgspec.Raw(result[0]), "response": {"status": "200 OK"}}
    else:
        code, failure = _failure(job)
        entry = {"response": {"status": f"{code} {HTTPStatus(code).phrase}", "outcome": msgspec.Raw(failure)}}
    batch = {"resourceType": "Bundle", "type": "batch-response", "entry": [entry]}
    return fhir_response(msgspec.json.encode(batch), 200, result[1] if result else {})


@routes.get("/jobs/<job_id>/result")
@needs(Scope.SUBMIT, Scope.READ)
def plain_result(job_id: str) -> Response:
    stored = stored_report(current_service(), _own_job(job_id, "DiagnosticReport").id)
    if stored is None:
        raise NotFound("the job has no result")
    if stored.withdrawal:
        raise Gone("the study was withdrawn, as entered in error")
    return Response(msgspec.json.encode(stored.result.as_json()), mimetype="application/json")


def _own_job(job_id: str, resource_type: str) -> Job:
    job = find_job(current_service(), job_id)
    if job is None or not _may_see(job):
        raise NotFound("no job has this address")
    note_job(job.id, f"{resource_type}/{job.id}")
    return job


def _submit() -> Job:
    service = current_service()
    with posted_resource() as (body, media_type):
        options = read_options(body, media_type, request.args.items(multi=True), service.basis)
        return submit(
            service, Submission(body, media_type, current_caller().name, options, access=current_access())
        )


def _result(job: Job) -> tuple[bytes, dict[str, str]] | None:
    """The Bundle, and a `Link` to its plain JSON and to any revision that has replaced it."""
    stored = stored_report(current_service(), job.id) if job.state is JobState.DONE else None
    if stored is None:
        return None
    links = f'<{_address(job, "/result")}>; rel="alternate"; type="application/json"'
    if stored.standing is Standing.SUPERSEDED:
        links += f', <{fhir_url()}/DiagnosticReport/{stored.current_id}>; rel="latest-version"'
    return served_from(stored.bundle, fhir_url()), {"Link": links}


def _prefers_async() -> bool:
    return "respond-async" in re.split(r"[\s,;]+", request.headers.get("Prefer", "").lower())


def waited_for(job: Job) -> Job:
    if not _waiting.acquire(blocking=False):
        return job
    try:
        service = current_service()
        return wait_for(service, job, service.settings.wait_seconds)
    finally:
        _waiting.release()


def _receipt(job: Job) -> str:
    """Proof that this caller sent this job's study. It cannot be made without the study."""
    secret = digest_of(f"{job.study_digest} {job.basis} {job.options}".encode())
    return hmac.digest(secret.encode(), current_caller().name.encode(), "sha256").hex()[:32]


def _may_see(job: Job) -> bool:
    """A token that may only submit sees only the results of what it sent."""
    given = request.args.get("receipt", "").encode()
    return Scope.READ in current_caller().scopes or hmac.compare_digest(given, _receipt(job).encode())


def _address(job: Job, path: str = "") -> str:
    query = "" if Scope.READ in current_caller().scopes else f"?receipt={_receipt(job)}"
    return f"{fhir_url()}/jobs/{job.id}{path}{query}"


def _accepted(job: Job) -> Response:
    text = "the study is stored; ask for its result at the address in Content-Location"
    headers = {"Content-Location": _address(job), "Retry-After": "1", "X-Progress": job.state.value}
    return fhir_response(outcome("informational", text, severity="information"), 202, headers)


def _failure(job: Job) -> tuple[int, bytes]:
    if withdrawal := withdrawal_of(current_service(), job):
        return 409, outcome_for(409, withdrawn_error(withdrawal).cause)
    return 500, outcome_for(500, f"job {job.id} failed ({job.failure}); sending it again starts a new try")
