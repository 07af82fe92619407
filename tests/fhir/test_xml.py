"""FHIR XML, against fhir.resources' own reader and writer, and against its JSON twin."""

import json
from xml.etree.ElementTree import Element, SubElement, tostring

import pytest
from fhir.resources.R4B.bundle import Bundle

from sleepbounds import api
from sleepbounds.errors import InputError, MalformedError, TooLargeError
from sleepbounds.fhir import xml
from sleepbounds.study import study_digest
from tests.support import bundles as b
from tests.support.refusals import REFUSALS
from tests.support.report_cases import CASES
from tests.support.service import run_command

FHIR_XML = "application/fhir+xml"
NIGHT = b.night(
    20,
    6,
    b.person(
        name=[{"family": 'O"Neil & <Co>', "given": ["Zoë", "7"]}],
        _birthDate={"extension": [{"url": "urn:example:time", "valueTime": "04:00:00"}]},
        text={
            "status": "generated",
            "div": '<div xmlns="http://www.w3.org/1999/xhtml">A <b>patient</b></div>',
        },
    ),
    b.epworth(0),
    b.event("hypopnea", 99, desaturation=3.5, arousal=False),
    b.condition("I10"),
    identifier="007",
    complete=True,
)
NIGHT_XML = Bundle.model_validate(NIGHT).model_dump_xml(pretty_print=True)
# These are faults of JSON itself, which XML cannot have.
NO_TWIN = ("not JSON", "not UTF-8", "nested too deeply", "a null code", "a number for a date")


def read(body):
    return api.read_submission(body, FHIR_XML, b.BASIS)


def twin(resource, parent=None):
    """As XML with no regard for FHIR's definitions, so that a faulty resource stays faulty."""
    name = resource["resourceType"]
    element = Element(name, xmlns=xml.NAMESPACE) if parent is None else SubElement(parent, name)
    _fill(element, {key: value for key, value in resource.items() if key != "resourceType"})
    return tostring(element)


def _fill(element, value):
    if not isinstance(value, dict):
        element.set("value", value if isinstance(value, str) else json.dumps(value))
    elif "resourceType" in value:
        twin(value, element)
    else:
        for name, each in value.items():
            for one in (each or [{}]) if isinstance(each, list) else [each]:
                _fill(SubElement(element, name), one)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_xml_reads_to_the_same_study_as_json(encoding):
    declared = encoding.removesuffix("-sig")
    text = (
        f'<?xml version="1.0" encoding="{declared}"?><!-- a note -->' + NIGHT_XML.decode().partition("?>")[2]
    )
    study = read(text.replace("\n", "\r\n").encode(encoding))
    assert study_digest(study) == study_digest(b.read(NIGHT))
    assert study.patient == b.read(NIGHT).patient


@pytest.mark.parametrize("refusal", [r for r in REFUSALS if r.name not in NO_TWIN], ids=lambda r: r.name)
def test_xml_is_refused_as_its_json_twin_is(refusal):
    errors = []
    for attempt in (
        lambda: b.read(refusal.body),
        lambda: read(twin(json.loads(refusal.body, parse_float=str))),
    ):
        with pytest.raises(InputError) as raised:
            api.analyze(attempt(), basis=b.BASIS)
        errors.append((type(raised.value), str(raised.value)))
    assert errors[0] == errors[1]


def _bundle(inside, before=""):
    return f'{before}<Bundle xmlns="{xml.NAMESPACE}">{inside}</Bundle>'.encode()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (_bundle('<type value="&a;"/>', '<!DOCTYPE Bundle [<!ENTITY a "collection">]>'), "no entities"),
        (_bundle("", '<!DOCTYPE Bundle SYSTEM "bundle.dtd">'), "no DOCTYPE"),
        (_bundle("", '<?xml version="1.0" encoding="klingon"?>'), "not valid XML"),
        (NIGHT_XML[:900], "not valid XML"),
        (b"", "not valid XML"),
        (b'<Bundle><type value="collection"/></Bundle>', "xmlns"),
        (_bundle("<type>collection</type>"), "attribute `value`"),
        (_bundle("<type/>"), "attribute `value`"),
        (_bundle('<type value="collection"/><type value="batch"/>'), "got `array`"),
        (_bundle('<type value="batch"/><entry><resource><Basic/><Basic/></resource></entry>'), "exactly one"),
        (_bundle("<a>" * 5000 + "</a>" * 5000), "nested"),
        (NIGHT_XML.replace(b'<valueInteger value="0"', b'<valueInteger value="none"'), "valueInteger"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_faulty_xml_is_refused_with_its_cause(body, words):
    with pytest.raises(MalformedError) as raised:
        read(body)
    assert words in str(raised.value)


def test_xml_over_its_limit_is_refused_unread():
    with pytest.raises(TooLargeError, match="16 MiB"):
        read(b"<" * (16 * 2**20 + 1))


@pytest.mark.parametrize("case", ["no-events", "lower-bound", "split", "panel"])
def test_a_result_as_xml_is_what_fhir_resources_reads_and_in_the_order_that_it_writes(case):
    result = api.as_fhir(CASES[case]())
    ours, model = xml.from_json(result), Bundle.model_validate_json(result)
    assert Bundle.model_validate_xml(ours).model_dump() == model.model_dump()
    assert _tags(ours) == _tags(model.model_dump_xml())
    assert json.loads(xml.to_json(ours)) == json.loads(result)


def _tags(document):
    return [(element.tag, element.get("url")) for element in xml.fromstring(document).iter()]


def test_a_character_that_xml_cannot_hold_does_not_break_the_document():
    written = xml.from_json(b.encoded({"resourceType": "Task", "description": "a\x01\n<b>"}))
    assert json.loads(xml.to_json(written))["description"] == "a\ufffd\n<b>"


def test_analyze_reads_an_xml_file(tmp_path):
    (tmp_path / "night.xml").write_bytes(NIGHT_XML)
    (tmp_path / "night.json").write_bytes(b.encoded(NIGHT))
    runs = [run_command({}, "analyze", str(path), "--format", "json") for path in tmp_path.iterdir()]
    assert json.loads(runs[0].stdout)["indices"]["ahi"]["events"] == 21
    assert runs[0].stdout == runs[1].stdout
