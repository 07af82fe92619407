import pytest
from sqlalchemy import select, update

from sleepbounds.app.intake.admission import StaleError
from sleepbounds.app.results.sign_off import attest, retract, review
from sleepbounds.app.results.stored_reports import stored_report
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.errors import ConflictError, UnsoundError
from sleepbounds.record.entries import Act
from sleepbounds.store import acts, schema
from tests.support.service import counted_study, run_command, send, unsealed_chain

RULE = "medicare-cpap"


@pytest.fixture
def report(service, runner):
    job = send(service, counted_study(80))
    runner.run(job.id)
    return stored_report(service, job.id)


def reviewed(service):
    with service.database.reading() as connection:
        ids = schema.analyses.c.id
        return set(connection.scalars(select(ids).where(acts.is_reviewed(ids))))


def test_a_review_is_of_one_revision_and_a_stale_one_is_refused(service, runner, report):
    assert reviewed(service) == set()
    review(service, report, "Dr Ames")
    later = send(service, counted_study(90))
    with pytest.raises(StaleError):  # though no worker has analysed the new revision yet
        review(service, report, "Dr Bell")
    runner.run(later.id)
    assert reviewed(service) == {report.entry.id}
    withdraw(service, later.id, "wrong patient", "test")
    with pytest.raises(ConflictError, match="withdrawn"):
        review(service, stored_report(service, later.id), "Dr Ames")


@pytest.mark.parametrize("setup", ["embedded"])
def test_each_is_sealed_once_and_verified_and_exported(service, runner, report, settings, tmp_path):
    item = report.result.decisions[RULE].paperwork[0]
    with pytest.raises(UnsoundError):
        attest(service, report, RULE, ["anything at all"], "Dr Ames")
    for _ in range(2):
        review(service, report, "Dr Ames")
        attest(service, report, RULE, [item, item], "Dr Bell")
    with service.database.reading() as connection:
        attestation = acts.of_study(connection, report.entry.study_id)[-1]
    for _ in range(2):
        retract(service, report, attestation.id, "Dr Bell")
    runner.seal_acts()
    sealed = [each.entry for each in unsealed_chain(service) if isinstance(each.entry, Act)]
    assert [(each.kind(), each.caller) for each in sealed] == [
        ("review", "Dr Ames"),
        ("attestation", "Dr Bell"),
        ("retraction", "Dr Bell"),
    ]
    assert run_command(settings, "audit", "verify").exit_code == 0
    export = str(tmp_path / "export.json")
    assert run_command(settings, "audit", "export", "Patient/p1", "-o", export).exit_code == 0
    keys = service.settings.key_path.with_name("public-keys.pem")
    checked = run_command(settings, "audit", "check", export, "--public-key", str(keys))
    assert f"review of {report.entry.id} by Dr Ames" in checked.output

    with service.database.writing() as connection:
        connection.execute(update(schema.acts).where(schema.acts.c.kind == "review").values(report_id="0"))
    assert "row of acts disagrees in report_id" in run_command(settings, "audit", "verify").output
