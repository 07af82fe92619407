"""Renew the manual's pictures: `make pictures`. It needs Chromium and pdftoppm."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from sleepbounds import api
from sleepbounds.report.document import report_pdf

HERE = Path(__file__).parent


def report() -> bytes:
    study = api.read_submission(api.example_bundle(), "application/fhir+json", api.load_basis())
    pdf = report_pdf(api.as_json(api.analyze(study)), study)
    return subprocess.check_output(["pdftoppm", "-png", "-r", "100", "-singlefile", "-"], input=pdf)


def pages() -> dict[str, bytes]:
    command = [sys.executable, "-m", "sleepbounds.cli", "demo", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as tools:
        try:
            link = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            browser = tools.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 800})
            page.goto(link)
            worklist = page.screenshot()
            page.get_by_role("link", name="Example, Yara").click()
            page.set_viewport_size({"width": 1200, "height": 1040})
            return {"worklist": worklist, "study": page.screenshot()}
        finally:
            demo.terminate()


for name, picture in {"report": report(), **pages()}.items():
    small = Image.open(io.BytesIO(picture)).convert("RGB").quantize(dither=Image.Dither.NONE)
    small.save(HERE / f"{name}.png", optimize=True)
