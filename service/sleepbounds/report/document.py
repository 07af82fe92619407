"""A document for the chart as one self-contained page, and as a PDF of that page."""

import base64
import hashlib
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

import jinja2
from jinja2.environment import TemplateModule
from markupsafe import Markup
from msgspec import Struct

from sleepbounds.errors import SettingsError
from sleepbounds.record.entries import Attestation, Review
from sleepbounds.record.revisions import Standing
from sleepbounds.report import svg
from sleepbounds.report.pictures import pictures_of, portions_of
from sleepbounds.report.subject import subject_of
from sleepbounds.result import Result, heading_of, night_wording, wording
from sleepbounds.result.rates import as_interval
from sleepbounds.rules import show_number
from sleepbounds.rules.figures import clock_name, counted, listed
from sleepbounds.study import MEASURES, HypopneaRule, Study, StudyType

_TEMPLATES = files(__package__) / "templates"
BASE_STYLE = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("base.css", "parts.css"))
"""Type, tables, figures and the parts of a report, which the web pages share."""
_STYLE = BASE_STYLE + (_TEMPLATES / "report.css").read_text("utf-8")
_STYLE_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
CONTENT_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; base-uri 'none'; form-action 'none'"
)

STUDY_TYPES = {
    StudyType.PSG: "Polysomnogram",
    StudyType.HOME_TEST: "Home test",
    StudyType.ON_THERAPY: "On therapy",
}
HYPOPNEA_RULES = {
    HypopneaRule.THREE_PERCENT_OR_AROUSAL: "3% desaturation or arousal",
    HypopneaRule.FOUR_PERCENT: "4% desaturation",
    HypopneaRule.AIRFLOW_ONLY: "tagged on airflow alone",
}
TEMPLATE_NAMES: dict[str, Any] = {
    "wording": wording,
    "night_wording": night_wording,
    "MEASURES": MEASURES,
    "show_number": show_number,
    "as_interval": as_interval,
    "clock_name": clock_name,
    "counted": counted,
    "listed": listed,
    "minute": lambda moment: f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    "shortened": svg.shortened,
    "STUDY_TYPES": STUDY_TYPES,
    "HYPOPNEA_RULES": HYPOPNEA_RULES,
}

_JINJA = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_JINJA.globals.update(TEMPLATE_NAMES, style=Markup(_STYLE), content_policy=CONTENT_POLICY)
# WeasyPrint makes no promise about threads, and each page takes a second of processor time.
_TYPESETTING = threading.Lock()


class PdfUnavailableError(SettingsError):
    """WeasyPrint, or a library that it needs, is not installed."""


class Ending(Struct, frozen=True):
    """How a revision came to be superseded or withdrawn."""

    at: datetime
    caller: str
    reason: str
    successor: str | None
    """The id of the report to use instead."""


class Filing(Struct, frozen=True, kw_only=True):
    """Where a stored analysis stands in the record."""

    id: str
    revision: int
    recorded_at: datetime
    amends: bool = False
    standing: Standing = Standing.CURRENT
    is_held: bool = False
    ending: Ending | None = None
    successor_url: str | None = None
    reviews: tuple[Review, ...] = ()
    attested: Mapping[str, Mapping[str, Attestation]] = {}
    """By rule, and by item of its paperwork."""


def report_html(result: Result | dict[str, Any], study: Study | None, filing: Filing | None = None) -> str:
    """`result`, which may be the JSON of one, gives every number and verdict: nothing is analysed again.

    `study` gives the shapes of the figures.
    """
    read = Result.from_json(result) if isinstance(result, dict) else result
    return sheet("report.html", read, study, filing, None, _figures(read, study))


def report_parts(result: Result, study: Study | None, filing: Filing | None) -> TemplateModule:
    """The macros that a report is made of, for a web page to arrange in its own way."""
    values = _values(result, study, filing) | _figures(result, study)
    return _JINJA.get_template("parts.html").make_module(values)


def sheet(
    template: str,
    result: Result,
    study: Study | None,
    filing: Filing | None,
    links: Mapping[str, str] | None,
    own: Mapping[str, object],
) -> str:
    """A document for the chart. `own` are the values that its template alone needs.

    `links` are addresses by their labels, shown above the page on a screen.
    """
    return _JINJA.get_template(template).render(own, **_values(result, study, filing), links=links).lstrip()


def _figures(result: Result, study: Study | None) -> dict[str, object]:
    return {"pictures": pictures_of(result, study), "portions": portions_of(result)}


def _values(result: Result, study: Study | None, filing: Filing | None) -> dict[str, object]:
    heading = heading_of(study) if study and result.version == 1 else result.heading
    return {
        "result": result,
        "heading": heading,
        "subject": subject_of(result, heading),
        "filing": filing,
        "standing": filing.standing if filing else Standing.CURRENT,
        "attested": filing.attested if filing else {},
        "version": version("sleepbounds"),
    }


def report_pdf(result: Result | dict[str, Any], study: Study | None, filing: Filing | None = None) -> bytes:
    return as_pdf(report_html(result, study, filing))


def can_make_pdf() -> bool:
    return find_spec("weasyprint") is not None and _has_its_libraries()


@cache
def _has_its_libraries() -> bool:
    try:
        import_module("weasyprint")
    except (ImportError, OSError):  # the second where Pango is missing
        return False
    return True


def as_pdf(html: str) -> bytes:
    if not can_make_pdf():
        raise PdfUnavailableError("a PDF needs the `pdf` extra of sleepbounds, and the Pango library")
    import weasyprint

    fetch_nothing = weasyprint.URLFetcher(allowed_protocols=())
    page = weasyprint.HTML(string=html, url_fetcher=fetch_nothing)
    with _TYPESETTING:
        return bytes(page.write_pdf())
