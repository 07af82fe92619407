"""The tables. Migrations build them, and guard those in `APPEND_ONLY`."""

from sleepbounds.store.schema.common import metadata
from sleepbounds.store.schema.credentials import sessions, sign_in_links, spent_jwts, tokens
from sleepbounds.store.schema.filing import (
    acts,
    patient_keys,
    rejected_messages,
    studies,
    upload_files,
    uploads,
    withdrawals,
    worklist,
)
from sleepbounds.store.schema.sealed import (
    APPEND_ONLY,
    access_batches,
    accesses,
    analyses,
    contents,
    erased_records,
    findings,
    public_keys,
    records,
    retired_keys,
)
from sleepbounds.store.schema.work import (
    deliveries,
    fact_requests,
    faults,
    identity_checks,
    jobs,
    verification,
    workers,
)

__all__ = [
    "APPEND_ONLY",
    "SCHEMA_REVISION",
    "access_batches",
    "accesses",
    "acts",
    "analyses",
    "contents",
    "deliveries",
    "erased_records",
    "fact_requests",
    "faults",
    "findings",
    "identity_checks",
    "jobs",
    "metadata",
    "patient_keys",
    "public_keys",
    "records",
    "rejected_messages",
    "retired_keys",
    "sessions",
    "sign_in_links",
    "spent_jwts",
    "studies",
    "tokens",
    "upload_files",
    "uploads",
    "verification",
    "withdrawals",
    "workers",
    "worklist",
]

SCHEMA_REVISION = "0010"
