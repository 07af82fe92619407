"""`sleepbounds setup`, and the manual's steps for one's own servers, as they are written."""

import re
from contextlib import closing

import psycopg
import pytest
import redis

from tests.support.needs import ROOT
from tests.support.servers import Postgres, Redis, free_port, started
from tests.support.service import run_command
from tests.support.shell import pasted

SECTION = (ROOT / "docs/deploy.md").read_text().partition("## On your own servers")[2]
PREPARE, START = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)[:2]
AWKWARD = "p@ss/w%41rd: 'é' \"\\#"


def test_the_steps_for_ones_own_servers_with_passwords_of_ones_own(tmp_path):
    (tmp_path / "secrets").mkdir()
    for name in ("redis", "service"):
        (tmp_path / "secrets" / f"{name}_password").write_text(f"{AWKWARD}\n")
    with started(Postgres) as postgres, started(Redis) as broker:
        (postgres.directory / "data/pg_hba.conf").write_text(
            "host all postgres all trust\nhost all all all scram-sha-256\n"
        )
        with psycopg.connect(postgres.new_database()) as connection:
            connection.execute("SELECT pg_reload_conf()")
        with closing(redis.from_url(broker.new_database())) as client:
            client.config_set("requirepass", AWKWARD)
        ports = {"5432": postgres.port, "6379": broker.port, "8000": free_port()}
        script = re.sub("|".join(ports), lambda port: str(ports[port[0]]), PREPARE + START)
        settings = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "SLEEPBOUNDS_WEB_PROCESSES": "1"}
        said = pasted(script, tmp_path, settings)
        assert '"broker":"ok","database":"ok"' in said
        address = (tmp_path / "secrets/database_url").read_text().strip()
        psycopg.connect(address, password=AWKWARD).close()
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(address, password="another")
    assert "p@ss" not in said + (tmp_path / "secrets/roles.sql").read_text()


@pytest.mark.parametrize("address", ["", "db:0", "db:65536", "user:secret@db", "postgresql://db", "db/name"])
def test_an_address_that_is_no_host_and_port_writes_nothing(tmp_path, address):
    done = run_command({}, "setup", "secrets", str(tmp_path / "new"), "--postgres", address)
    assert (done.exit_code, "HOST:PORT" in done.stderr, (tmp_path / "new").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot read"),
        ("\n", "is empty"),
        ("secret", "must have the form"),
        ("postgresql://sleepbounds_owner:secret@db/sleepbounds", "two roles"),
        ("postgresql://sleepbounds:secret@db/other", "one database"),
    ],
)
def test_roles_prints_no_sql_for_an_address_that_is_unfit(tmp_path, content, words):
    assert run_command({}, "setup", "secrets", str(tmp_path)).exit_code == 0
    path = tmp_path / "database_url"
    path.unlink() if content is None else path.write_text(content)
    done = run_command({}, "setup", "roles", str(tmp_path))
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr and ":secret" not in done.stderr
