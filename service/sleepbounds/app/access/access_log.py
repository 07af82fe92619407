"""Writing the access log, for every door.

    with logged(service, Access(caller, "audit export", Interaction.READ)) as access:
        evidence = ...
        access.note_patient(patient)
    print(evidence)  # only now: the block raises if its event could not be stored

`submit` logs by itself, in the transaction that accepts the job.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sleepbounds.app.access.refusal_limit import Overflow
from sleepbounds.app.intake.identity import MAX_NAME_BYTES
from sleepbounds.app.service import Service
from sleepbounds.auth.redaction import without_secrets
from sleepbounds.errors import InputError
from sleepbounds.record.access import AccessEvent, AccessOutcome, Interaction
from sleepbounds.store import UnavailableError
from sleepbounds.store.access import access_log

MAX_TEXT = 1024
MAX_ANONYMOUS_TEXT = 128


@dataclass
class Access:
    """One request, message or command, while it is being answered."""

    caller: str | None
    call: str
    interaction: Interaction
    address: str | None = None
    request_id: str | None = None
    patients: dict[str | None, str | None] = field(default_factory=dict)
    """By patient, the resource concerned."""
    is_logged: bool = False
    subject: str | None = None
    fhir_user: str | None = None
    hook_user: str | None = None

    def note_patient(self, patient: str | None, what: str | None = None) -> None:
        if patient:  # it may be a searcher's own text
            patient = _name(patient)
        self.patients[patient] = what or self.patients.get(patient)

    def entries(
        self, now: datetime, outcome: AccessOutcome = AccessOutcome.SUCCESS, reason: str | None = None
    ) -> list[AccessEvent]:
        """One entry for each patient, so that a patient's own log shows nobody else."""
        call = _storable(self.call, MAX_TEXT if self.caller else MAX_ANONYMOUS_TEXT)
        who = (self.caller, _storable(self.address, MAX_ANONYMOUS_TEXT), _storable(self.request_id))
        people = [each and _name(each) for each in (self.subject, self.fhir_user, self.hook_user)]
        return [
            AccessEvent(now, *who, self.interaction, call or "", patient, what, outcome, reason, *people)
            for patient, what in (self.patients or {None: None}).items()
        ]


def note_patient_of_job(service: Service, access: Access, job_id: str, what: str | None) -> None:
    """Note the patient whose job, or analysis, this is."""
    with service.database.reading() as connection:
        access.note_patient(access_log.patient_of_job(connection, job_id), what)


def log_access(
    service: Service,
    access: Access,
    outcome: AccessOutcome = AccessOutcome.SUCCESS,
    reason: str | None = None,
) -> None:
    """Store this access's entries, unless they are stored already. `reason` holds no patient data."""
    now = service.now()
    overflow = service.refusal_limit.end_window(now)
    entries = _summary(overflow, now) if overflow else []
    if not access.is_logged and (access.caller or service.refusal_limit.admits(access.address, now)):
        entries += access.entries(now, outcome, reason)
    if entries:
        service.access_log.store(service.database, entries)
    access.is_logged = True


def log_counted_refusals(service: Service) -> None:
    """Store the count that is still in memory, as the process stops."""
    now = service.now()
    if overflow := service.refusal_limit.end_window(now, after=timedelta(0)):
        with suppress(UnavailableError):  # a database that is down must not spoil the stop
            service.access_log.store(service.database, _summary(overflow, now))


@contextmanager
def logged(service: Service, access: Access) -> Iterator[Access]:
    """Log the access when the block ends, however it ends."""
    try:
        yield access
    except UnavailableError:
        raise
    except Exception as error:
        outcome = AccessOutcome.REFUSED if isinstance(error, InputError) else AccessOutcome.FAILED
        with suppress(UnavailableError):  # nothing was given out, and the first error says more
            log_access(service, access, outcome, type(error).__name__)
        raise
    log_access(service, access)


def _summary(overflow: Overflow, now: datetime) -> list[AccessEvent]:
    reason = (
        f"{overflow.refusals} more requests with no valid token were refused in the minute "
        f"from {overflow.since:%Y-%m-%dT%H:%M:%SZ}"
    )
    return Access(None, "many calls", Interaction.OPERATION).entries(now, AccessOutcome.REFUSED, reason)


def _name(text: str) -> str:
    """A name is kept as it was written, so that it can be searched for."""
    kept = text.replace("\0", "").encode(errors="replace")[:MAX_NAME_BYTES]
    return without_secrets(kept.decode(errors="ignore"))


def _storable(text: str | None, limit: int = MAX_TEXT) -> str | None:
    """Make a sender's text safe to store: short, printable and with no token."""
    if not text:
        return None
    return without_secrets(text[: 2 * limit]).encode("unicode_escape").decode()[:limit]
