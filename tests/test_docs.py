"""The manual is held to the product: its links, its examples, and its lists of commands and settings."""

import json
import re
import shutil

import pytest

from sleepbounds import api
from sleepbounds.cli import COMMANDS
from tests.support.bundles import analyzed, concept, events, sleep
from tests.support.needs import ROOT, require
from tests.support.servers import free_port
from tests.support.shell import pasted

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs" / "cli.md").read_text()
    assert [command for command in COMMANDS if f"`{command}" not in page] == []


def test_the_python_example_runs(capsys):
    exec(blocks("python.md", "python")[0], {})
    assert "mild-to-moderate not-eligible" in capsys.readouterr().out


def test_the_smallest_bundle_and_the_concept_map_work(tmp_path):
    smallest, concept_map = blocks("bundle.md", "json")
    assert analyzed(json.loads(smallest))["indices"]["ahi"]["events"] == 81
    (tmp_path / "map.json").write_text(concept_map)
    basis = api.load_basis({"SLEEPBOUNDS_CONCEPT_MAP": str(tmp_path / "map.json")})
    local = events(concept("HYP", "urn:example:sleep-lab"), 30, 6)
    assert analyzed(sleep(6), local, basis=basis)["indices"]["ahi"]["value"] == 5


def test_the_plain_night_is_read(tmp_path):
    (tmp_path / "night.json").write_text(blocks("cli.md", "json")[0])
    [study] = api.read_file(tmp_path / "night.json")
    assert api.analyze(study).indices["ahi"].estimate.value == 30


def test_every_setting_is_in_the_manual_and_no_other():
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    classes = re.findall(
        r"^class (?:\w*Settings|SiteChoices)\(.*?\n(?=\S|\Z)", source, re.MULTILINE | re.DOTALL
    )
    declared = {
        field.upper() for each in classes for field in re.findall(r"^    (\w+): ", each, re.MULTILINE)
    }
    listed = re.findall(r"^\| `SLEEPBOUNDS_(\w+)`", (ROOT / "docs" / "settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(declared)


def test_the_start_of_the_integration_guide_can_be_pasted_whole(tmp_path):
    require(shutil.which("curl"), "curl")
    script = blocks("integration.md", "sh")[0].replace("8000", str(free_port()))
    answers = pasted(script, tmp_path)
    assert answers.count('"type":"searchset"') == 2 and answers.count('"mode":"match"') == 2
    assert "202 ACCEPTED" in answers.upper()
