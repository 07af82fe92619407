"""No file, however damaged, gives a traceback: `run_command` lets any exception through."""

import json

import pytest

from sleepbounds import api
from sleepbounds.analysis import shipped_parts
from sleepbounds.analysis.basis import CONSTANTS, RULES
from sleepbounds.errors import InputError
from sleepbounds.fhir.elements import FHIR_JSON
from sleepbounds.ingest.sources import HL7_V2
from tests.support import hl7_messages, panels
from tests.support.bundles import SYSTEM, condition, encoded, epworth, night, person
from tests.support.mutations import mutations
from tests.support.service import counted_study, run_command

SHIPPED = shipped_parts()
ELEMENT = {"code": "H1", "target": [{"code": "hypopnea", "equivalence": "equivalent"}]}
SITE_FILES = {
    "RULES_DIR": [
        text.replace(b'id = "', b'id = "my-', 1) for name, text in SHIPPED.items() if name.startswith(RULES)
    ],
    "CONSTANTS": [SHIPPED[CONSTANTS]],
    "CONCEPT_MAP": [
        encoded(
            {
                "resourceType": "ConceptMap",
                "group": [{"source": "urn:a", "target": SYSTEM, "element": [ELEMENT]}],
            }
        )
    ],
    "LABELS": [b"label,code\nHypo A,hypopnea\nLights,ignored\n"],
    "HL7_SITE": [
        b'time_zone = "America/New_York"\nstudy_type = "psg"\npatient_authority = "HOSP"\n'
        b'[systems]\nHOSP = "urn:mrn"\n[codes]\nTST = "total-sleep-time"\n[units]\nTST = "min"\n'
    ],
}
STUDIES = {
    FHIR_JSON: encoded(night(9, 0.6, person(), epworth(12), condition("I10"))),
    HL7_V2: hl7_messages.oru(),
}
NIGHT = {"id": "a", "epoch_s": 30, "stages": ["W", "N2", "N2", "R"]}
COMMANDS = {
    "cohort": (
        "studies.csv",
        b"id,events,TST (min),epworth\na,12,360,4\nb,81,347,12\nc,95,390.5,\n",
        b"id;AHI;hours;study type\na;14,5;6,1;psg\nb;3;7:30;home-test\n",
    ),
    "scorers agree": ("panel.json", panels.as_json(panels.EXAMPLE, epoch_s=30, person=1).encode()),
    "scorers predict": ("night.json", json.dumps(NIGHT).encode()),
}


def statuses(settings, path, good, *arguments):
    """The exit status for each good file, and the set of them for the damaged ones."""

    def run(content):
        path.write_bytes(content)
        return run_command(settings, *arguments).exit_code

    return {run(each) for each in good}, {run(each) for each in mutations(*good)}


@pytest.mark.parametrize("setting", SITE_FILES)
def test_a_damaged_file_of_a_site_is_refused_or_can_be_worked_with(setting, tmp_path):
    path = tmp_path / "file.toml"

    def is_refused(content):
        path.write_bytes(content)
        try:
            basis = api.load_basis({f"SLEEPBOUNDS_{setting}": str(tmp_path if "DIR" in setting else path)})
            for media_type, body in STUDIES.items():
                api.as_fhir(api.analyze(api.read_submission(body, media_type, basis), basis=basis))
        except InputError:
            return True
        return False

    assert not any(map(is_refused, SITE_FILES[setting]))
    assert sum(map(is_refused, mutations(*SITE_FILES[setting]))) > 0


@pytest.mark.parametrize("command", COMMANDS)
def test_a_damaged_table_or_panel_is_read_or_refused(command, tmp_path):
    name, *good = COMMANDS[command]
    assert statuses({}, tmp_path / name, good, *command.split(), str(tmp_path / name)) == ({0}, {0, 2})


@pytest.mark.parametrize("setup", ["embedded"])
@pytest.mark.parametrize(
    ("writing", "reading"), [("checkpoint", "verify --checkpoint"), ("export Patient/p1", "check")]
)
def test_a_damaged_checkpoint_or_export_is_refused_or_fails_its_check(settings, tmp_path, writing, reading):
    (tmp_path / "study.json").write_bytes(encoded(counted_study()))
    run_command(settings, "import", str(tmp_path / "study.json"))
    good, path = run_command(settings, "audit", *writing.split()).stdout_bytes, tmp_path / "kept"
    key = "--public-key", settings["SLEEPBOUNDS_DATA_DIR"] + "/public-keys.pem"
    of_good, of_damaged = statuses(settings, path, [good], "audit", *reading.split(), str(path), *key)
    assert of_good == {0}
    assert {2} <= of_damaged <= {0, 1, 2}
