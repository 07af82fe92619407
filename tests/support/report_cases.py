"""One analysis of each kind that a report has to show."""

import html
import re
import shutil
import subprocess
from functools import cache

from sleepbounds import api
from sleepbounds.api.synthetic import synthetic_study
from tests.support import bundles as b
from tests.support.needs import require

MARKUP = "<img src=x onerror=alert(1)></style></svg>"


def _synthetic(rate, **options):
    return api.analyze(synthetic_study(rate, 4, "example"), basis=b.BASIS, **options)


def _scoring(by, hypopneas, hours=6):
    wake = b.stage("wake", hours * b.HOUR, 8 * b.HOUR, by=by)
    return [b.sleep(hours, by=by), wake, *b.events("hypopnea", hypopneas, hours, by=by)]


def _night(day, hypopneas):
    start_s = day * b.DAY
    return [b.study(start_s=start_s), b.sleep(6, start_s), *b.events("hypopnea", hypopneas, 6, start_s)]


def _split(before, after, **options):
    hypopneas = b.events("hypopnea", before, 2) + b.events("hypopnea", after, 4, 2 * b.HOUR)
    return b.analysis_of(b.study(pap_s=2 * b.HOUR, scored=["hypopnea"]), b.sleep(6), hypopneas, **options)


CASES = {
    "normal": lambda: _synthetic(1.5),
    "borderline": lambda: _synthetic(14.2),
    "severe": lambda: _synthetic(62),
    "lower-bound": lambda: _synthetic(14.2, sides="lower"),
    "upper-bound": lambda: _synthetic(14.2, sides="upper"),
    "no-events": lambda: b.analysis_of(b.night(0, scored=["hypopnea"])),
    "counts-only": lambda: b.analysis_of(b.study(), b.sleep_time(5.78), b.count("hypopnea", 81)),
    "no-ahi": lambda: b.analysis_of(b.study(), b.sleep(6), b.events("leg-movement", 400, 6, duration_s=2)),
    "no-index": lambda: b.analysis_of(b.study(), b.sleep(6), b.events("arousal", 40, 6)),
    "home-test": lambda: b.analysis_of(b.study(kind="home-test"), b.events("hypopnea", 90, 8)),
    "child": lambda: b.analysis_of(b.night(14, 7, b.person("2018-02-01"))),
    "on-therapy": lambda: b.analysis_of(b.night(14, kind="on-therapy")),
    "nights": lambda: b.analysis_of(_night(0, 60), _night(1, 110), _night(2, 85)),
    "split": lambda: _split(90, 16),
    "split-from-none": lambda: _split(0, 3),
    "panel": lambda: b.analysis_of(
        b.study(complete=True), b.epworth(3), *map(_scoring, "abcde", (60, 80, 85, 95, 110))
    ),
    "preliminary": lambda: b.analysis_of(b.night(30, 1.5, status="preliminary")),
}


def words(page):
    """What a reader sees of a page, on one line."""
    body = re.sub(r"</?(strong|span|small)\b[^>]*>", "", page.partition("<body>")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def pdf_pages(pdf):
    """The text of each page."""
    command = [require(shutil.which("pdftotext"), "pdftotext"), "-", "-"]
    text = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


@cache
def case(name):
    """The result as JSON, and the study."""
    analysis = CASES[name]()
    return api.as_json(analysis), analysis.study
