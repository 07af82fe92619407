"""All that is known of who one patient is."""

from typing import NamedTuple

from sleepbounds.app.patients.holds import doubts_of
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, quoted
from sleepbounds.record.entries import ActEntry
from sleepbounds.store import acts, patients, studies, withdrawals
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.work import jobs
from sleepbounds.study.patient_key import is_bare


class FiledStudy(NamedTuple):
    study: StudyRow
    report_id: str
    state: str


class Overview(NamedTuple):
    keys: list[str]
    survivor: str
    studies: list[FiledStudy]
    acts: list[ActEntry]


def overview(service: Service, name: str) -> Overview:
    with service.database.reading() as connection:
        keys = patients.meant_by(connection, name)
        if patients.are_several(connection, keys):
            raise InputError(patients.SEVERAL_PATIENTS)
        filed, done = [], acts.of_keys(connection, keys)
        for study in studies.of_patient(connection, keys):
            state = "held" if doubts_of(connection, study.id) else "in force"
            state = "withdrawn" if withdrawals.of_study(connection, study.id) else state
            filed.append(FiledStudy(study, jobs.of_study(connection, study.id)[-1].id, state))
            done += acts.of_study(connection, study.id)
        if not (filed or done):
            raise InputError(f"nothing is stored for {quoted(name)}")
        survivor = patients.survivor(connection, min(keys) if is_bare(name) else name)
    return Overview(sorted(keys), survivor, filed, sorted(done, key=lambda each: each.acted_at))
