"""The audit report, a patient's evidence and a checkpoint."""

from collections.abc import Iterable
from datetime import date
from typing import Literal, TypeVar

import msgspec
from flask import Blueprint, Response, request
from msgspec import Struct, field
from werkzeug.exceptions import NotFound

from sleepbounds.app.auditing.audit_report import AuditQuery, audit_report, report_csv, report_json
from sleepbounds.app.auditing.checkpoints import take_checkpoint
from sleepbounds.app.auditing.evidence import export_evidence
from sleepbounds.app.auditing.period_report import DEFAULT_RULE
from sleepbounds.app.results.withdrawal import UnknownStudyError
from sleepbounds.auth import Scope
from sleepbounds.errors import MalformedError, quoted
from sleepbounds.labfiles import DateOrder
from sleepbounds.rules import Policy
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.tabular.decisions import read_decisions
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.bodies import posted_body
from sleepbounds.web.middleware.gate import current_access, needs

MAX_DECISIONS_BYTES = 16 * 2**20

routes = Blueprint("audit", __name__, url_prefix="/audit")

_Query = TypeVar("_Query", bound=Struct)


class _ReportQuery(Struct, forbid_unknown_fields=True, rename="kebab"):
    rule: str = DEFAULT_RULE
    first: date | None = field(default=None, name="from")
    last: date | None = field(default=None, name="to")
    format: Literal["json", "csv"] = "json"
    policy: Policy | None = None
    date_order: DateOrder | None = None


class _EvidenceQuery(Struct, forbid_unknown_fields=True, rename="kebab"):
    patient: str
    with_withdrawn: bool = False


@routes.route("/report", methods=["GET", "POST"])
@needs(Scope.AUDIT)
def report() -> Response:
    """A post's body is the table of decisions, as CSV or a workbook."""
    query = _query(_ReportQuery)
    question = AuditQuery(query.rule, ReportPeriod(query.first, query.last), policy=query.policy)
    if request.method == "POST":
        with posted_body(MAX_DECISIONS_BYTES) as body:
            decisions = read_decisions(body, query.date_order)
            return _report(question._replace(decisions=decisions), query)
    return _report(question, query)


def _report(question: AuditQuery, query: _ReportQuery) -> Response:
    found = audit_report(current_service(), question, current_access())
    if query.format == "json":
        return Response(report_json(found), mimetype="application/json")
    return csv_download(report_csv(found), "audit-report.csv")


@routes.get("/evidence")
@needs(Scope.AUDIT)
def evidence() -> Response:
    query = _query(_EvidenceQuery)
    try:
        found = export_evidence(
            current_service(), query.patient, current_access(), with_withdrawn=query.with_withdrawn
        )
    except UnknownStudyError as error:
        raise NotFound(str(error)) from None
    body = msgspec.json.encode(found)
    return Response(body, mimetype="application/json", headers=_download("evidence.json"))


@routes.get("/checkpoint")
@needs(Scope.AUDIT)
def checkpoint() -> Response:
    return Response(f"{take_checkpoint(current_service())}\n", mimetype="text/plain")


def _query(kind: type[_Query]) -> _Query:
    if repeated := [name for name, values in request.args.lists() if len(values) > 1]:
        raise MalformedError(f"{quoted(repeated[0])} is given twice", "query")
    try:
        return msgspec.convert(request.args.to_dict(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise MalformedError(quoted(str(error), 200), "query") from None


def csv_download(lines: Iterable[bytes], name: str) -> Response:
    return Response(lines, mimetype="text/csv", headers=_download(name))


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
