"""The manual is held to the product: its links, its examples, and its lists of commands and settings."""

import json
import re
import shutil

import httpx
import pytest
from markupsafe import Markup

from sleepbounds import api
from sleepbounds.cli import COMMANDS
from tests.support.bundles import analyzed, concept, events, sleep
from tests.support.needs import ROOT, require
from tests.support.servers import free_port
from tests.support.shell import pasted, until_ctrl_c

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


def steps(guide):
    """Each shell block of a guide, with the output that is shown below it."""
    return list(zip(blocks(guide, "sh"), blocks(guide, "text"), strict=True))


def assert_shown(shown, printed):
    """A guide may wrap its lines, and writes `...` for what it leaves out."""

    def plain(text):
        return " ".join(re.sub(r"[0-9a-f]{32}|\d{4}-\d\d-\d\dT\S+", "ID-OR-TIME", text).split())

    pattern = ".*".join(re.escape(part.strip()) for part in plain(shown).split("..."))
    assert re.fullmatch(pattern, plain(printed)), f"The guide shows\n{shown}\nbut it printed\n{printed}"


def follow(steps, folder):
    script = "exec 2>&1\n" + "".join(f"{commands}printf '\\f'\n" for commands, _ in steps)
    *outputs, _ = pasted(script.replace("8000", str(free_port())), folder).split("\f")
    for (_, shown), printed in zip(steps, outputs, strict=True):
        assert_shown(shown, printed)


@pytest.mark.parametrize("guide", ["integration.md", "auditor.md"])
def test_a_guide_prints_what_it_shows(guide, tmp_path):
    require(shutil.which("curl") and shutil.which("jq"), "curl and jq")
    follow(steps(guide), tmp_path)


def test_the_physicians_guide_prints_what_it_shows(tmp_path):
    *first, (demo, shown) = steps("physician.md")
    follow(first, tmp_path)
    demo = f"{demo.strip()} --port 0"
    with until_ctrl_c(demo, tmp_path) as printed, httpx.Client(trust_env=False, follow_redirects=True) as web:
        assert_shown(shown, printed)
        worklist = web.get(re.search(r"http://\S+", printed)[0])
        link = re.search(r'href="([^"]+)"[^>]*>(?:<[^>]+>)*Example, Yara', worklist.text)[1]
        page = Markup(web.get(worklist.url.join(link)).text).striptags()
    table = re.search(r"\| The page says .*?\n\n", (ROOT / "docs" / "physician.md").read_text(), re.DOTALL)
    _, *quoted = re.findall(r"^\| (.*?) \|", table[0], re.MULTILINE)
    assert quoted and [words for words in quoted if words not in page] == []
