"""The use cases, which every door shares: submit, run, sweep and read."""

from sleepbounds.app.access import authenticate, create_token, list_tokens, revoke_token
from sleepbounds.app.conflicts import ConflictError
from sleepbounds.app.delivering import Courier
from sleepbounds.app.health import readiness
from sleepbounds.app.keys import create_key, load_signer
from sleepbounds.app.logs import configure_logs
from sleepbounds.app.reading import find_job, read_resource, result_of, wait_for
from sleepbounds.app.recalling import StoredReport, recall
from sleepbounds.app.reporting import Case, PeriodReport, period_report, uncertain_cases
from sleepbounds.app.running import Runner
from sleepbounds.app.searching import patients_named, search_analyses, search_resources
from sleepbounds.app.service import Service, ServiceSettings
from sleepbounds.app.submitting import BacklogFullError, Submission, submit
from sleepbounds.app.sweeping import SWEEP_EVERY_S, sweep
from sleepbounds.app.visits import Visit, logged
from sleepbounds.app.withdrawing import StudyName, UnknownStudyError, withdraw
from sleepbounds.audit.revisions import Standing
from sleepbounds.store.verdicts import Period

__all__ = [
    "SWEEP_EVERY_S",
    "BacklogFullError",
    "Case",
    "ConflictError",
    "Courier",
    "Period",
    "PeriodReport",
    "Runner",
    "Service",
    "ServiceSettings",
    "Standing",
    "StoredReport",
    "StudyName",
    "Submission",
    "UnknownStudyError",
    "Visit",
    "authenticate",
    "configure_logs",
    "create_key",
    "create_token",
    "find_job",
    "list_tokens",
    "load_signer",
    "logged",
    "patients_named",
    "period_report",
    "read_resource",
    "readiness",
    "recall",
    "result_of",
    "revoke_token",
    "search_analyses",
    "search_resources",
    "submit",
    "sweep",
    "uncertain_cases",
    "wait_for",
    "withdraw",
]
