import random
import re
from datetime import UTC, date, datetime

import pytest

from sleepbounds import api
from sleepbounds.errors import InputError, SettingsError, TooLargeError
from sleepbounds.hl7 import Site, parse_site
from sleepbounds.hl7.ack import Answer, ErrorCode, acknowledgement, read_ack
from sleepbounds.hl7.inbound.report import Purpose, read_report
from sleepbounds.hl7.parsing import MAX_MESSAGE_BYTES, MAX_SEGMENTS
from sleepbounds.ingest.sources import HL7_V2
from sleepbounds.study import Condition, Identifier, study_digest
from tests.support.hl7_messages import (
    AHI,
    BMI,
    CENTRAL,
    EPWORTH,
    HYPOPNEAS,
    OBSTRUCTIVE,
    SLEEP,
    basis_with,
    figures,
    obx,
    oru,
    read,
    request,
    result_of,
)

SIX_HOURS = obx(SLEEP, 6, "h")
NEW_YORK = 'time_zone = "America/New_York"\n'
HOME = 'study_type = "home-test"\n'


def counted(message, site="", index="ahi"):
    found = result_of(message, site)["indices"][index]
    return found["events"], found["hours"]


@pytest.mark.parametrize(
    "segments",
    [
        figures(),
        ("\n".join(figures()), obx("NOTE", "Two\nlines, with 5 apneas\n", kind="TX")),
        (obx(HYPOPNEAS, 81), SIX_HOURS, obx("NECK", 41, "cm")),
        (*figures(), obx("OA", 21)),
        (obx(AHI, "^13.5", "{events}/h^per hour^UCUM", "SN"), obx(SLEEP, "=^21600", "s", "SN")),
        (obx(AHI, " +013.50 ", "events/hr", "ST"), obx(SLEEP, "360.", "m^minutes^L")),
        (obx("ahi^^99SLB", 13.5), obx("X1^TST^L^93832-4^^LN", 6, "^hours")),
        (obx(HYPOPNEAS, 60), obx(OBSTRUCTIVE, 21, "{#}"), obx(CENTRAL, 0), SIX_HOURS),
        (*figures(), obx("ahi-rem", "N/A", kind="ST"), obx("plmi", '""'), obx("odi", "", status="X")),
        (SIX_HOURS, f"OBX|1|NM|{AHI}||1", "ADD|3.", "ADD|5|/h|||||F"),
        (SIX_HOURS, f"OBX|1|NM|{AHI}||\\X31", "ADD|33\\.5|/h|||||F"),
        (*figures(), "DSC|"),
        (*figures(), obx(SLEEP, 9, "h", at="20260228")),
        (obx(HYPOPNEAS, 81), SIX_HOURS, obx(AHI, 40, "/h", at="20260220")),
        (*figures(), "NTE|1||Slept badly", "AHI", "was higher supine|RE"),
        (*figures(), obx("NOTE", "Seen", kind="TX", status="?"), obx("plmi", "<5"), "OBX|9"),
        (*figures(), obx("N3^Stage N3", 14, "%"), obx("RL^REM latency", 90, "min")),
        (obx(AHI, 40, "/h", at="20240101"), obx(AHI, 13.5, "/h", at="20260303090000"), SIX_HOURS),
        (*figures(), request({7: "20240101"}), obx(AHI, 40, "/h")),
        (obx(AHI, 99, "/h", status="W"), *figures(status="C")),
        (
            *figures(),
            obx("NOTE^Apnea narrative", "Apneas & hypopneas ^ see https://x.example/?a=1&b=2", kind="TX"),
        ),
    ],
)
def test_the_ways_of_writing_one_night_all_give_its_count(segments):
    assert counted(oru(*segments)) == (81, 6)


def test_some_counts_beside_an_index_are_not_taken_for_all():
    result = result_of(oru(*figures(), obx(CENTRAL, 3)))
    assert result["indices"]["ahi"]["events"] == 81
    assert "too few to be all" in str(result["ledger"])
    assert counted(oru(*figures(), obx(CENTRAL, 3), obx(HYPOPNEAS, 78)), index="cai") == (3, 6)


def test_the_patients_facts_are_read():
    diagnoses = (
        "DG1|1||I10^Hypertension^I10C|||F",
        "DG1|2|I10|E119",
        "DG1|3||I50.9^^ICD-10-CM|||W",
        "DG1|4||49436004^^SCT||20270101",
        "DG1|5||G47.00^^I10C" + "|" * 18 + "D",
        "DG1|6||401.9^^I9C",
    )
    older = obx(EPWORTH, 3, at="20250101")
    facts = read(oru(*figures(), older, obx(EPWORTH, 12), obx(BMI, 31.5, "kg/m^2"), *diagnoses)).facts
    assert (facts.age, facts.epworth, facts.body_mass_index) == ((55, 55), 12, 31.5)
    assert facts.conditions == {Condition.HYPERTENSION, Condition.TYPE_2_DIABETES}
    assert facts.doubtful_conditions == {Condition.HEART_FAILURE}
    assert (facts.unrecognised_conditions, facts.problem_list_complete) == (1, False)


@pytest.mark.parametrize(
    ("message", "what"),
    [
        (oru(pid={7: "x9Fq2=="}), "birth date (PID-7)"),
        (oru(pid={7: "00610101"}), "birth date (PID-7)"),
        (oru(pid={5: "Müller"}, charset="latin-1"), "patient's name (PID-5)"),
        (oru(obr={7: "20260230"}), "time of the start (OBR-7)"),
        (oru(obr={8: "morning"}), "time of the end (OBR-8)"),
        (oru(obr={8: "20260301223000-0500"}), "time of the end (OBR-8)"),
        (oru(obr={22: "3/2/26"}), "time of the report (OBR-22)"),
        (oru(obx(AHI, 13.5, at="today"), SIX_HOURS), "date of ahi (OBX-14)"),
        (oru(*figures(), obx(EPWORTH, 12, at="0")), "date of epworth-score (OBX-14)"),
        (oru(*figures(), obx(EPWORTH, "declined", kind="ST")), "epworth-score"),
        (oru(*figures(), obx(BMI, 210, "lb")), "body-mass-index"),
        (oru(*figures(), obx("problem-list-complete", "?", kind="ID")), "problem-list-complete"),
        (oru(*figures(), "DG1|1||I10^^I10C||long ago"), "date of a diagnosis (DG1-5)"),
    ],
)
def test_an_unreadable_optional_field_is_unknown_and_in_the_ledger(message, what):
    assert counted(message) == (81, 6)
    assert [each.what for each in read(message).skipped] == [what]


def test_a_note_in_another_character_set_changes_nothing():
    message = oru(*figures(), "NTE|1||Room at 21°C", charset="latin-1")
    assert study_digest(read(message)) == study_digest(read(oru()))


def test_a_time_in_iso_8601_is_the_same_time():
    message = oru(pid={7: "1970-06-15"}, obr={7: "2026-03-01T22:30:00-05:00"})
    assert study_digest(read(message)) == study_digest(read(oru()))


def test_bytes_in_hexadecimal_are_of_the_messages_character_set():
    assert read(oru(msh={18: "8859/1"}, pid={5: "M\\XFC\\ller"})).patient.family_name == "Müller"


def test_a_birth_year_alone_gives_a_range_of_ages():
    assert read(oru(pid={7: "1970"})).facts.age == (55, 56)


def test_another_report_in_the_message_gives_facts_only():
    study = read(oru(*figures(), request({3: "Q9", 7: "20260220"}), obx(EPWORTH, 14), obx(SLEEP, 9, "h")))
    assert (study.identifier.value, study.facts.epworth) == ("ACC1", 14)
    assert study.recordings[0].scorings[0].total_sleep_ms == 6 * 3_600_000


def test_the_site_maps_codes_values_and_missing_units():
    site = """
    hypopnea_rule = "3-percent-or-arousal"
    [codes]
    "A1^LAB" = "ahi"
    tst = "total-sleep-time"
    N3PCT = "ignored"
    RULE = "hypopnea-rule"
    1B = "4-percent"
    [units]
    TST = "min"
    """
    segments = (obx("A1^^LAB", 13.5), obx("TST", 360), obx("N3PCT^Stage N3", 12, "%"))
    assert counted(oru(*segments), site, "ahi-3a") == (81, 6)
    assert counted(oru(*segments, obx("RULE", "1B", kind="CE")), site, "ahi-4") == (81, 6)


def test_a_night_on_therapy_gets_no_verdict_once_its_code_is_mapped():
    result = result_of(oru(obr={4: "T1^CPAP titration"}), '[codes]\nT1 = "on-therapy"')
    assert {each["verdict"] for each in result["decisions"].values()} == {"not-applicable"}


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("20260301220000", "20260302060000", 8),
        ("20260307220000", "20260308060000", 7),
        ("202610312200", "202611010600", 9),
        ("20260307220000-0500", "20260308110000.25+0000", 8),
        ("20260307220000-0330", "20260308060000-0300", 7.5),
    ],
)
def test_a_home_test_lasts_the_time_that_passed_even_over_a_clock_change(start, end, hours):
    message = oru(obx(AHI, 10), obr={7: start, 8: end})
    assert counted(message, NEW_YORK + HOME, "rei") == (10 * hours, hours)


def test_a_stated_recording_time_needs_no_zone():
    message = oru(obx(AHI, 10), obx("recording-time", 420, "min"), obr={7: "202603072200", 8: "202603080600"})
    assert counted(message, HOME, "rei") == (70, 7)


def test_a_local_time_that_decides_nothing_gives_its_day_and_a_note():
    study = read(oru(obr={7: "20260301223000", 22: "20260302090000"}))
    assert (study.day, study.start, study.issued) == (date(2026, 3, 1), None, None)
    assert sum("no offset" in each.reason for each in study.skipped) == 2
    placed = read(oru(obr={7: "20260301223000", 22: "20260302090000"}), NEW_YORK)
    assert placed.issued == datetime(2026, 3, 2, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("numbers", "site", "key"),
    [
        ("12345^^^HOSP^MR", "", "https://sleepbounds.dev/hl7/authority/HOSP|12345"),
        ("9^^^X^PI~12345^^^HOSP&1.2&ISO^MR", "", "https://sleepbounds.dev/hl7/authority/HOSP|12345"),
        ("000^^^SSA^SS~12345", "", "https://sleepbounds.dev/hl7/authority/LAB|12345"),
        ("12345^^^&1.2.3&ISO", "", "urn:oid:1.2.3|12345"),
        ("1^^^A^MR~2^^^B^MR", 'patient_authority = "B"\nsystems.B = "urn:b"', "urn:b|2"),
        ("1^^^A&1.2&ISO", 'systems."1.2" = "urn:a"', "urn:a|1"),
    ],
)
def test_the_patient_is_known_by_the_record_number_and_its_authority(numbers, site, key):
    assert read(oru(pid={3: numbers}), site).patient.key == key


def test_an_accession_with_no_authority_can_be_given_a_system():
    assert read(oru(obr={3: "A7"}), 'systems.OBR-3 = "urn:acc"').identifier == Identifier("urn:acc", "A7")
    assert read(oru(obr={3: "A7"})).identifier != read(oru(obr={3: "A7"}, msh={4: "OTHER"})).identifier


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\r", b"\n"),
        lambda data: b"\xef\xbb\xbf\r\n" + data.replace(b"\r", b"\r\n\r\n"),
        lambda data: b"\x0b" + data + b"\x1c\r",
        lambda data: data.translate(bytes.maketrans(b"|^", b"#$")),
        lambda data: data.replace(b"\\&|", b"\\&#|").replace(b"|M1|", b"|M2|") + b"ZXX|1\r",
    ],
)
def test_the_way_a_message_was_saved_changes_nothing(change):
    assert study_digest(read(change(oru()))) == study_digest(read(oru()))


@pytest.mark.parametrize(
    ("named", "charset"), [("8859/1", "latin-1"), ("UNICODE UTF-8", "utf-8"), ("", "utf-8")]
)
def test_names_are_read_in_the_character_set_of_msh_18(named, charset):
    message = oru(msh={18: named}, pid={5: "Müller^Zoë"}, charset=charset)
    assert read(message).patient.family_name == "Müller"


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("A\\T\\B\\E\\F\\", "A&B\\F\\"),
        ("C:\\x", "C:\\x"),
        ("M\\XC3BC\\ller", "Müller"),
        ("M\\XC3\\\\Xbc\\ller", "Müller"),
        ("\\H\\O\\X27\\Neil\\N\\", "O'Neil"),
        ("van Beethoven&van&Beethoven^Ludwig", "van Beethoven"),
        ("&van&Beethoven^Ludwig", "van Beethoven"),
        ("Roe^Jane^^^^^M~Doe^Jane^^^^^L", "Doe"),
    ],
)
def test_a_surname_is_read_through_its_escapes_and_subcomponents(sent, meant):
    assert read(oru(pid={5: sent})).patient.family_name == meant


@pytest.mark.parametrize(
    ("row", "report", "preliminary"),
    [("F", "F", False), ("C", "C", False), ("P", "F", True), ("", "P", True)],
)
def test_either_status_can_make_a_result_preliminary(row, report, preliminary):
    assert read(oru(*figures(status=row), obr={25: report})).preliminary is preliminary


@pytest.mark.parametrize(
    ("segments", "report", "purpose"),
    [
        (figures(status="W"), "C", Purpose.WITHDRAWAL),
        (figures(status="D"), "F", Purpose.WITHDRAWAL),
        (figures(), "X", Purpose.WITHDRAWAL),
        (["NTE|1||cancelled"], "X", Purpose.WITHDRAWAL),
        ([obx("NOTE", "Wrong patient", kind="TX", status="W")], "C", Purpose.WITHDRAWAL),
        (figures(status="X"), "C", Purpose.WITHDRAWAL),
        ([obx(AHI, "", status="U"), obx(SLEEP, "", status="U")], "F", Purpose.FINALISATION),
        ([obx(AHI, "", status="U"), obx(SLEEP, 6, "h", status="U")], "", Purpose.FINALISATION),
        ([obx(AHI, "", status="U"), obx("NOTE", "Signed", kind="TX")], "F", Purpose.FINALISATION),
        ([obx("REPORT", "", kind="TX", status="U")], "F", Purpose.FINALISATION),
        ([obx(EPWORTH, "", status="U")], "", Purpose.RESULT),
        ([*figures(status="U"), obx("ahi-rem", "N/A", status="U")], "F", Purpose.RESULT),
        (figures(status="X"), "F", Purpose.NO_RESULT),
        (["NTE|1||scheduled"], "I", Purpose.NO_RESULT),
        ([obx(EPWORTH, 12, status="D")], "C", Purpose.RESULT),
        ([obx(EPWORTH, 12, status="W")], "C", Purpose.RESULT),
        ([obx("plmi", 12, status="W")], "C", Purpose.RESULT),
        ([obx("NOTE", "An old remark", kind="TX", status="D")], "C", Purpose.RESULT),
    ],
)
def test_statuses_say_what_a_message_is_for(segments, report, purpose):
    assert read_report(oru(*segments, obr={25: report}), Site()).purpose is purpose


REFUSALS = [
    (oru(obx(HYPOPNEAS, 60), obx("OA", 21), SIX_HOURS), "", "segment 6, OBX-3: unknown code"),
    (oru(obx(AHI, "13,5"), SIX_HOURS), "", "segment 5, OBX-5: ahi needs one plain number"),
    (oru(obx(AHI, "<^5", kind="SN"), SIX_HOURS), "", "segment 5, OBX-5: ahi needs one plain number"),
    (oru(obx(AHI, "^5^-^15", kind="SN"), SIX_HOURS), "", "segment 5, OBX-5: ahi needs one plain number"),
    (oru(obx(AHI, "13~20"), SIX_HOURS), "", "segment 5, OBX-5: ahi needs one plain number"),
    (oru(obx(AHI, -1), SIX_HOURS), "", "segment 5, OBX-5: ahi must be a finite number"),
    (oru(obx(AHI, 5, "%"), SIX_HOURS), "", "segment 5, OBX-6: the unit must be /h"),
    (oru(obx(HYPOPNEAS, 5, "/h"), SIX_HOURS), "", "segment 5, OBX-6: the unit must be a plain number"),
    (oru(obx(AHI, 5), obx(SLEEP, 6)), "", "segment 6, OBX-6: the unit must be h, min or s, not missing"),
    (oru(obx(AHI, 5)), "", "segment 4, OBR: no sleep"),
    (oru(*figures(), obx(AHI, 20)), "", "segment 7, OBX-5: ahi is given twice"),
    (oru(obx(HYPOPNEAS, 50), obx(CENTRAL, "", status="I"), SIX_HOURS), "", "segment 6, OBX-5: the count of"),
    (oru(obx(OBSTRUCTIVE, 9), obx("H^Hypopneas", 90), obx("RERA", "4", kind="ST")), "", "'H', 'RERA'"),
    (oru(obx("NOTE", "AHI 13.5", kind="TX")), "", "segment 4, OBR: no OBX has a known index or count"),
    (oru(*figures(status="Z")), "", "segment 5, OBX-11"),
    (oru(*figures(status=""), obr={25: ""}), "", "segment 5, OBX-11"),
    (oru(obr={25: "Q"}), "", "segment 4, OBR-25"),
    (oru(obr={25: "X"}), "", "withdraws its study"),
    (oru(obr={4: "T1^CPAP titration"}), "", "segment 4, OBR-4: 'T1^CPAP titration' may not be a `psg`"),
    (oru(obr={4: "H1^Home sleep test"}), "", "segment 4, OBR-4"),
    (oru(*figures(), obx(EPWORTH, 15, at="20160101"), obr={7: "20260230"}), "", "segment 4, OBR-7"),
    (oru(obx(AHI, 5), obx(SLEEP, 9, "h", at="20250101")), "", "total-sleep-time is dated 2025-01-01"),
    (oru(obx(AHI, 5), obx(SLEEP, 9, "h", at="20260228")), "", "total-sleep-time is dated 2026-02-28"),
    (oru(obx(AHI, 5), obx(SLEEP, 9, "h", at="20260601")), "", "total-sleep-time is dated 2026-06-01"),
    (oru(obx(AHI, "<5"), obx(SLEEP, 6)), "", "'<5'. Also segment 6, OBX-6: the unit must be"),
    (oru(obx("A1^AHI", 5, "/h"), obx("TST", 6, "h")), "", "Other unknown codes: 'TST'"),
    (oru(obx("X1", 5, "/h"), obx("TST", 6, "h")), "", "names: 'X1', 'TST'"),
    (oru(*figures(), *(obx(f"H{n}^Hypopneas", 1) for n in range(30))), "", "'H28', 'H29'."),
    (oru(obx(AHI, "", status="U"), obx("plmi", 3), SIX_HOURS), "", "segment 5, OBX-11: status U leaves"),
    (oru(obx(AHI, "", status="U")), "", "only makes an earlier result final"),
    (oru(msh={14: "part2"}), "", "segment 1, MSH-14: the message continues an earlier one"),
    (oru(SIX_HOURS, obx(AHI, 2), "ADD"), "", "segment 7, ADD: the message is continued"),
    (oru(*figures(), "NTE|1||fine", "obx|3|NM|rdi||30"), "", "segment 8: 'obx|3"),
    (oru(*figures(), obx("A^Apnée", 9), charset="latin-1"), "", "segment 7, OBX-3: this is not utf-8"),
    (oru(obr={7: "202603012200", 8: "202603020600"}), HOME, "no offset, and the site's `time_zone` is not"),
    (oru(obr={7: "202610311800", 8: "202611010130"}), NEW_YORK + HOME, "a clock change repeats or skips"),
    (oru(obr={3: "", 7: "202603012200"}), "", "segment 4, OBR-3: with no accession number"),
    (oru(*figures(), request({3: "ACC2"}), *figures()), "", "segment 7, OBR-3: a second study"),
    (oru(*figures(), "PID|2||9"), "", "segment 7, PID: a second patient"),
    (oru(*figures(), "DSC|1"), "", "segment 7, DSC"),
    (oru(*figures(), "rest of a line"), "", "segment 7: 'rest of a line' does not begin"),
    (oru() + oru(), "", "segment 7, MSH: a second message"),
    (oru(pid={3: ""}), "", "segment 2, PID-3: PID-3 has no record number"),
    (oru(pid={3: "1^^^A^MR~2^^^B^MR"}), "", "segment 2, PID-3: more than one identifier"),
    (oru(), 'patient_authority = "B"', "segment 2, PID-3: no identifier is from 'B'"),
    (oru(pid={3: "Ü1"}, charset="latin-1"), "", "segment 2, PID-3: this is not utf-8"),
    (oru(msh={9: "ADT^A01"}), "", "segment 1, MSH-9: only ORU^R01"),
    (oru(msh={11: "T"}), "", "segment 1, MSH-11: a test message"),
    (oru(msh={11: ""}), "", "segment 1, MSH-11"),
    (b"PID|1", "", "segment 1, MSH: not an HL7 v2 message"),
]


@pytest.mark.parametrize(("message", "site", "words"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_a_refusal_names_its_place_and_cause(message, site, words):
    with pytest.raises(InputError) as caught:
        read(message, site)
    assert words in str(caught.value)


def test_the_limits_of_a_message_hold():
    with pytest.raises(TooLargeError):
        read(oru(*figures(), obx("PDF", "A" * MAX_MESSAGE_BYTES, kind="ED")))
    with pytest.raises(TooLargeError):
        read(oru(*figures(), *["NTE|1"] * MAX_SEGMENTS))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('time_zone = "Eastern"', "time_zone: name a zone"),
        ('timezone = "UTC"', "unknown field `timezone`"),
        ('codes.X = "ahl"', "'ahl' is not one of"),
        ('codes.X = "ahi"\ncodes.x = "rdi"', "given twice"),
        ('systems.HOSP = "mrn"', "is a URI"),
        ("[codes", "line|end of document"),
    ],
)
def test_a_bad_site_file_names_its_fault(text, words):
    with pytest.raises(SettingsError, match=words):
        parse_site(text.encode())


def test_no_damage_to_a_message_gives_anything_but_a_result_or_a_refusal():
    rest = (obx(EPWORTH, "^12", kind="SN", at="202603011200"), obx(HYPOPNEAS, 81), "DG1|1||I10^^I10C||2020|F")
    whole = oru(*figures(), *rest, obx("recording-time", 7, "h"), obr={8: "202603020630", 22: "2026030209"})
    pieces = [
        *(bytes([byte]) for byte in b'|^~\\&\r\n\x00\x0b\xff-+.09WX"'),
        b"",
        b"9" * 30,
        b"\\X00\\",
        b"MSH|",
    ]
    pieces += [b"00010101", b"21991231235959+2359", b"+9999", b"0", b"home-test", "\u0663".encode()]
    generator, now, outcomes = random.Random(5), datetime.now(UTC), {"result": 0, "refusal": 0}
    bases = [basis_with(site) for site in ("", NEW_YORK + HOME)]
    for _ in range(1500):
        parts = re.split(rb"([|^\r])", whole)
        for _ in range(generator.randint(1, 4)):
            at, piece = generator.randrange(len(parts)), generator.choice(pieces)
            parts[at] = generator.choice([piece, parts[at] + piece, generator.choice(parts)])
        data, basis = b"".join(parts), generator.choice(bases)
        try:
            api.as_hl7(api.analyze(api.read_submission(data, HL7_V2, basis), basis=basis))
            outcomes["result"] += 1
        except InputError as error:
            outcomes["refusal"] += 1
            if reply := acknowledgement(data, Answer(error.cause, ErrorCode.DATA, error.place), "A1", now):
                assert read_ack(reply).code in ("AE", "CE")
    assert min(outcomes.values()) > 200


@pytest.mark.parametrize(("answers", "complete"), [("NY", False), ("YN", False), ("?Y", False), ("YY", True)])
def test_any_no_leaves_the_problem_list_incomplete(answers, complete):
    rows = (obx("problem-list-complete", each, kind="ID") for each in answers)
    assert read(oru(*figures(), *rows)).facts.problem_list_complete is complete


@pytest.mark.parametrize("system", ["SCT", "SNOMED", "SNOMED-CT", "SNOMEDCT"])
def test_snomed_has_the_same_names_in_obx_and_dg1(system):
    facts = read(oru(*figures(), obx(f"763254009^^{system}", 12), f"DG1|1||38341003^^{system}")).facts
    assert (facts.epworth, Condition.HYPERTENSION in facts.conditions) == (12, True)


@pytest.mark.parametrize(("index", "other"), [("cai", "cahi"), ("cahi", "cai")])
def test_a_missing_central_count_is_0_unless_the_labs_own_index_says_otherwise(index, other):
    counts = (SIX_HOURS, obx(OBSTRUCTIVE, 21), obx("obstructive-hypopnea", 60))
    for agreeing in ((), (obx(index, 0, "/h"),)):
        found = result_of(oru(*counts, *agreeing))
        assert (found["indices"][index]["value"], found["central"]["value"], found["cautions"]) == (0, 0, [])
    found = result_of(oru(*counts, obx(index, 18, "/h")))
    assert (found["indices"][index]["value"], other in found["indices"], found.get("central")) == (
        18,
        False,
        None,
    )
    assert found["decisions"]["central-apnea"]["standard"] == "needs-information"
    assert "no count of them" in found["conclusion"]
    assert not result_of(oru(SIX_HOURS, obx(index, 4, "/h")))["cautions"]
