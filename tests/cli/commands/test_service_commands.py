import socket
from contextlib import closing
from pathlib import Path

import pytest

from sleepbounds.app import Service, ServiceSettings
from sleepbounds.app.access.authentication import authenticate
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.auth import Caller, RefusedTokenError, Scope
from sleepbounds.errors import SettingsError
from sleepbounds.settings import load
from tests.support.service import run_command

embedded = pytest.mark.parametrize("setup", ["embedded"])
cluster = pytest.mark.parametrize("setup", ["cluster"])


def refusal_of(done):
    assert (done.exit_code, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
    return done.stderr


@embedded
def test_a_token_is_printed_alone_stored_hashed_listed_and_revoked(settings):
    (token,) = run_command(settings, "token", "create", "ehr").stdout.splitlines()
    service = Service.open(load(ServiceSettings, settings))
    assert authenticate(service, token) == Caller("ehr", {Scope.SUBMIT, Scope.READ})
    assert "already named" in refusal_of(run_command(settings, "token", "create", "ehr"))
    assert "no token in use" in refusal_of(run_command(settings, "token", "revoke", "not UTF-8: \udcff"))
    assert run_command(settings, "token", "revoke", "ehr").exit_code == 0
    with pytest.raises(RefusedTokenError, match="revoked"):
        authenticate(service, token)
    assert "revoked" in run_command(settings, "token", "list").stdout
    service.close()
    assert not any(token.encode() in path.read_bytes() for path in service.settings.data_dir.iterdir())


@cluster
def test_a_cluster_needs_its_migration_and_its_workers_need_a_key(settings):
    assert "sleepbounds migrate" in refusal_of(run_command(settings, "serve", "--port", "0"))
    assert run_command(settings, "migrate").exit_code == 0
    assert "sleepbounds keys create" in refusal_of(run_command(settings, "worker"))
    key_id = run_command(settings, "keys", "create").stdout.strip()
    assert "exists" in refusal_of(run_command(settings, "keys", "create"))
    loaded = load(ServiceSettings, settings)
    with closing(Service.open(loaded)) as service:
        assert load_signer(service).key_id == key_id
    assert loaded.key_path.stat().st_mode & 0o777 == 0o600


@embedded
def test_a_port_in_use_is_one_plain_message(settings):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "cannot listen" in refusal_of(run_command(settings, "serve", "--port", port))


def test_a_damaged_database_is_one_plain_message(tmp_path):
    (tmp_path / "sleepbounds.db").write_text("something else entirely")
    done = run_command({"SLEEPBOUNDS_DATA_DIR": str(tmp_path)}, "token", "list")
    assert (done.exit_code, done.stderr) == (
        1,
        "Error: the database is unavailable: file is not a database\n",
    )


@embedded
def test_the_embedded_setup_makes_its_key_once_and_never_replaces_a_broken_one(service):
    assert load_signer(service).key_id == load_signer(service).key_id
    service.settings.key_path.write_text("not a key")
    with pytest.raises(SettingsError, match="Ed25519"):
        load_signer(service)


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"database_url": "mysql://user:secret@db/x"}, "DATABASE_URL"),
        ({"database_url": "secret"}, "DATABASE_URL"),
        ({"database_url": "sqlite://"}, "DATABASE_URL"),
        ({"broker_url": "redis://:secret@broker"}, "DATABASE_URL"),
        ({"broker_url": "redis://:secret@broker:port"}, "BROKER_URL"),
        ({"broker_url": "amqp://:secret@broker"}, "BROKER_URL"),
    ],
)
def test_a_bad_address_names_its_setting_and_not_its_password(given, place):
    with pytest.raises(SettingsError, match=place) as raised:
        Service.open(ServiceSettings(**given))
    assert "secret" not in str(raised.value)


@embedded
def test_the_demo_explains_a_borderline_night_and_ignores_the_sites_settings(settings):
    done = run_command(settings | {"SLEEPBOUNDS_DATABASE_URL": "unusable"}, "demo")
    assert done.exit_code == 0, done.stderr
    assert "200 OK" in done.stderr
    assert all(word in done.stdout for word in ("AHI", "inclusive", "exclusive", "What this means"))
    assert not Path(settings["SLEEPBOUNDS_DATA_DIR"]).exists()
