import time

import pytest

from sleepbounds.api import load_basis, read_file
from sleepbounds.cli.inputs import Inputs
from sleepbounds.errors import InputError
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.readers import domino as reader
from tests.support.lab_files import EVENTS, STAGES, domino, domino_file, kinds, marked, read_files, scoring
from tests.support.needs import REAL_DATA, real_data

FLOW, PROFILE = domino()


@pytest.mark.parametrize("given", [[FLOW], [PROFILE], [PROFILE, FLOW], ["SpO2.txt", FLOW], ["."]])
def test_either_file_both_or_their_folder_is_one_night(given, tmp_path):
    signal = domino_file("SpO2_Type", ["14.03.2026 23:30:00,000; 96"]).replace("Impuls", "Analog")
    for name, text in (domino() | {"SpO2.txt": signal, "notes.txt": "Slept well"}).items():
        (tmp_path / name).write_text(text)
    [source] = Inputs([tmp_path / name for name in given]).sources()
    [study] = read_file(source.path)
    assert (marked(study), study.name) == ((STAGES, EVENTS), f"{tmp_path.name}-2026-03-14")


@pytest.mark.parametrize("pattern", [None, "*Flow*"])
def test_a_folder_of_many_nights_is_looked_through_a_few_times_only(pattern, tmp_path, monkeypatch):
    years = range(2000, 2020)
    for year in years:
        for name, text in domino().items():
            (tmp_path / f"{year} {name}").write_text(text.replace("2026", str(year)))
    looked, look = [], reader.channel_of
    monkeypatch.setattr(reader, "channel_of", lambda name, head: looked.append(name) or look(name, head))
    inputs = Inputs(sorted(tmp_path.glob(pattern)) if pattern else [tmp_path])
    studies = list(inputs.each(lambda study: study, Details(), load_basis({})))
    assert [(each.start.year, marked(each)) for each in studies] == [
        (year, (STAGES, EVENTS)) for year in years
    ]
    assert max(map(looked.count, looked)) <= 4


def test_another_nights_profile_is_not_taken():
    files = domino()
    files[PROFILE] = files[PROFILE].replace("3/14/2026", "3/13/2026")
    with pytest.raises(InputError, match="no Domino file of Sleep profile"):
        read_files(files)


def test_two_scorings_in_one_folder_are_refused():
    files = domino()
    with pytest.raises(InputError, match="same channel"):
        read_files(files | {"second.txt": files[FLOW].replace("Central", "Mixed")})


def test_desaturations_come_with_their_depth():
    row = "14.03.2026 23:59:55,000-00:00:15,000; 4;Relative Desaturation"
    study = read_files(domino() | {"SpO2 Events.txt": domino_file("SpO2\\spo2", [row], unit="%")})
    assert ("desaturation", 1795, 20) in marked(study)[1]
    assert 4 in scoring(study).events.desaturation


def test_a_long_run_of_spaces_in_the_header_is_read_in_linear_time():
    files = domino()
    files[FLOW] = files[FLOW].replace("Unit:", f"Note: a{' ' * 50_000}b\r\nUnit:")
    began = time.process_time()
    assert marked(read_files(files)) == (STAGES, EVENTS)
    assert time.process_time() - began < 2


@real_data
@pytest.mark.parametrize("night", ["AP01", "AP03", "AP05"])
def test_a_real_night_has_the_events_that_its_file_lists(night):
    folder = REAL_DATA / "lab-files" / "domino" / night
    [study], text = read_file(folder), next(folder.glob("Flow*")).read_text()
    found = kinds(study)
    assert (found["hypopnea"], found.total()) == (text.count("Hypopnea"), text.count("pnea"))
