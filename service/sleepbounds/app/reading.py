"""Jobs and their results. Results are always served from the sealed record itself."""

import time

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from sleepbounds.app.recalling import REPORT_ID, recall
from sleepbounds.app.service import Service
from sleepbounds.fhir.task import task
from sleepbounds.store import UnavailableError, jobs, searches
from sleepbounds.store.jobs import Job

RECHECK_S = 1.0


class _Entry(Struct):
    resource: Raw


class _Bundle(Struct):
    entry: list[_Entry]


class _Name(Struct, rename="camel"):
    resource_type: str
    id: str


def find_job(service: Service, job_id: str) -> Job | None:
    if not REPORT_ID.fullmatch(job_id):
        return None
    with service.database.reading() as connection:
        return jobs.find(connection, job_id)


def wait_for(service: Service, job: Job, timeout_s: float) -> Job:
    """The job once it has ended, or as it was last seen when time ran out or the database went away."""
    deadline = time.monotonic() + timeout_s
    with service.endings.watch(job.id) as woken:
        while not job.has_ended:
            woken.clear()
            try:
                job = find_job(service, job.id) or job
            except UnavailableError:
                break
            left_s = deadline - time.monotonic()
            if job.has_ended or left_s <= 0 or service.endings.closed:
                break
            woken.wait(min(left_s, RECHECK_S))
    return job


def result_of(service: Service, job_id: str) -> bytes | None:
    """A finished job's result Bundle, which is `entered-in-error` once its study is withdrawn."""
    report = recall(service, job_id)
    return report.bundle if report else None


def served_resources(service: Service, job_id: str) -> dict[tuple[str, str], bytes]:
    """The resources of a job's result, by type and id."""
    bundle = result_of(service, job_id)
    resources = (
        [entry.resource for entry in msgspec.json.decode(bundle, type=_Bundle).entry] if bundle else []
    )
    return {astuple(msgspec.json.decode(each, type=_Name)): bytes(each) for each in resources}


def read_resource(service: Service, resource_type: str, resource_id: str) -> bytes | None:
    """A Task, or one resource of any revision. Its id starts with its job's."""
    job_id = resource_id.partition("-")[0]
    if not REPORT_ID.fullmatch(job_id):
        return None
    if resource_type != "Task":
        return served_resources(service, job_id).get((resource_type, resource_id))
    with service.database.reading() as connection:
        job = searches.find_task(connection, job_id) if job_id == resource_id else None
    return task(job) if job else None
