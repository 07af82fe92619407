"""deploy/, without a container engine: the local cluster, and Compose's own commands run against it."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import redis
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sleepbounds.store import metadata
from tests.support.bundles import FHIR_JSON, encoded
from tests.support.hl7_messages import oru
from tests.support.hl7_peers import code_of, exchange
from tests.support.lab_files import plain
from tests.support.needs import ROOT, require
from tests.support.servers import free_port, until
from tests.support.service import ANALYZE, COMMAND, counted_study, environment_with

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {name: str(free_port()) for name in ("PORT", "POSTGRES_PORT", "REDIS_PORT", "MLLP_PORT")}
        (folder / "drop").mkdir()
        watch = {
            "WATCH_DIR": str(folder / "drop"),
            "WATCH_OPTIONS": "--settle 0.2 --name-pattern {patient}_*",
        }
        self.environment = environment_with({"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"})
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{self.ports['PORT']}", trust_env=False)
        with (folder / "output").open("w") as output:
            self.script = subprocess.Popen(
                [DEPLOY / "local-cluster.sh", folder],
                env=self.environment | self.ports | watch | {"WORKERS": "1"},
                stdout=output,
                stderr=output,
            )

    def is_well(self):
        assert self.script.poll() is None, (self.folder / "output").read_text()
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").json()["status"] == "ok"

    def secret(self, name):
        return (self.folder / "secrets" / name).read_text().strip()

    def as_in(self, name, **replaced):
        """The environment of a Compose service, which sees only the secrets that it is given."""
        mounted = Path(tempfile.mkdtemp(dir=self.folder))
        for secret in SERVICES[name]["secrets"]:
            (mounted / secret).write_text(replaced.get(secret) or self.secret(secret) + "\n")
        given = {k: v.replace("/run/secrets", str(mounted)) for k, v in SERVICES[name]["environment"].items()}
        return self.environment | given

    def run(self, name, *command, **replaced):
        environment = self.as_in(name, **replaced)
        done = subprocess.run(command, env=environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def connect(self, secret):
        return psycopg.connect(self.secret(secret), autocommit=True)


@pytest.fixture(scope="module")
def cluster():
    require(shutil.which("redis-server") and shutil.which("psql"), "Redis and PostgreSQL")
    with tempfile.TemporaryDirectory(prefix="sleepbounds-test-") as folder:
        os.chmod(folder, 0o711)  # under root, PostgreSQL runs as another user
        running = Cluster(Path(folder))
        try:
            until(running.is_well, "the cluster to start")
            yield running
        finally:
            running.client.close()
            running.script.send_signal(signal.SIGTERM)
            status = running.script.wait(90)
        assert status == 0
        assert not (running.folder / "postgres" / "postmaster.pid").exists()
        assert running.secret("service_password") not in (running.folder / "output").read_text()


def test_composes_commands_serve_a_study_and_back_it_up_and_restore_it(cluster):
    cluster.run("migrate", "sleepbounds", *SERVICES["migrate"]["command"])
    token = cluster.run("web", "sleepbounds", "token", "create", "ehr")
    port = str(free_port())

    def natively(command):
        return [word.replace("8000", port).replace("0.0.0.0", "127.0.0.1") for word in command]

    def is_healthy(name):
        form, *check = natively(SERVICES[name]["healthcheck"]["test"])
        done = subprocess.run(check, shell=form == "CMD-SHELL", env=cluster.as_in(name), capture_output=True)
        return done.returncode == 0

    assert not is_healthy("web")
    processes = [
        subprocess.Popen(["sleepbounds", *natively(SERVICES[name]["command"])], env=cluster.as_in(name))
        for name in ("web", "worker")
    ]
    try:
        until(lambda: is_healthy("web") and is_healthy("worker"), "the health checks to pass")
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": FHIR_JSON}
            assert client.post(ANALYZE, content=encoded(counted_study()), headers=headers).status_code == 200
            until(lambda: "sleepbounds_workers 2.0" in client.get("/metrics").text, "the second worker")
        with cluster.connect("database_url") as connection:
            sealed = connection.execute("SELECT count(*) FROM analyses").fetchone()
        cluster.run("backup", *SERVICES["backup"]["entrypoint"], "backup")
    finally:
        for process in processes:
            process.terminate()
        assert [process.wait(60) for process in processes] == [0, 0]

    superuser = {"user": "postgres", "password": cluster.secret("postgres_password")}
    with psycopg.connect(cluster.secret("database_url"), autocommit=True, **superuser) as connection:
        connection.execute("CREATE DATABASE sleepbounds2 OWNER sleepbounds_owner")
    second = {name: cluster.secret(name) + "2" for name in ("database_url", "owner_database_url")}
    cluster.run("restore", *SERVICES["restore"]["entrypoint"], "backup", **second)
    cluster.run("web", "sleepbounds", "audit", "verify", "--public-key", "secrets/public-keys.pem", **second)
    with psycopg.connect(second["database_url"]) as connection:
        assert connection.execute("SELECT count(*) FROM analyses").fetchone() == sealed


def test_the_script_and_compose_run_the_other_doors(cluster, tmp_path):
    def is_taken(folder):
        return lambda: (folder / "done" / "1001_night.csv").exists()

    def is_acknowledged(port):
        with suppress(ConnectionError):
            return code_of(exchange(int(port), oru())) == "AA"

    (cluster.folder / "drop" / "1001_night.csv").write_text(plain())
    until(is_taken(cluster.folder / "drop"), "the script's watcher")
    until(lambda: is_acknowledged(cluster.ports["MLLP_PORT"]), "the script's listener")

    (tmp_path / "1001_night.csv").write_bytes(encoded(counted_study(identifier="dropped")))
    native = {"0.0.0.0": "127.0.0.1", "2575": str(free_port()), "/drop": str(tmp_path)}
    processes = [
        subprocess.Popen(
            ["sleepbounds", *(native.get(word, word) for word in SERVICES[name]["command"])],
            env=cluster.as_in(name),
        )
        for name in ("listen", "watch")
    ]
    try:
        until(lambda: is_acknowledged(native["2575"]), "Compose's listener")
        until(is_taken(tmp_path), "Compose's watcher")
    finally:
        for process in processes:
            process.terminate()
        assert [process.wait(60) for process in processes] == [0, 0]


def test_the_services_role_can_use_every_table_and_alter_none(cluster):
    with cluster.connect("database_url") as connection:
        for table in metadata.tables:
            connection.execute(f"INSERT INTO {table} SELECT * FROM {table} WHERE false")
        for statement in (
            "DROP TRIGGER records_append_only ON records",
            "ALTER TABLE records DISABLE TRIGGER ALL",
            "DROP FUNCTION refuse_change CASCADE",
            "DROP TABLE findings",
            "CREATE TABLE extra (a int)",
            "CREATE TEMPORARY TABLE extra (a int)",
            "TRUNCATE tokens",
            "UPDATE records SET digest = ''",
            "DELETE FROM accesses",
            "DELETE FROM jobs",
            "UPDATE alembic_version SET version_num = ''",
            "SET ROLE sleepbounds_owner",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


def test_migrate_covers_a_new_table_and_takes_back_a_stray_grant(cluster):
    with cluster.connect("owner_database_url") as owner:
        owner.execute("CREATE TABLE future (a serial); GRANT TRUNCATE ON tokens TO sleepbounds")
        cluster.run("migrate", "sleepbounds", "migrate")
        with cluster.connect("database_url") as connection:
            connection.execute("INSERT INTO future DEFAULT VALUES")
            assert connection.execute("SELECT has_table_privilege('tokens', 'TRUNCATE')").fetchone() == (
                False,
            )
        owner.execute("DROP TABLE future")


@pytest.mark.parametrize(("role", "words"), [("sleepbounds_owner", "could drop"), ("nobody", "no role")])
def test_migrate_refuses_a_service_role_that_owns_the_tables_or_does_not_exist(cluster, role, words):
    environment = cluster.as_in("migrate") | {"SLEEPBOUNDS_SERVICE_ROLE": role}
    done = subprocess.run([COMMAND, "migrate"], env=environment, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_both_servers_ask_for_a_password(cluster):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(cluster.secret("database_url"), user="postgres", password="")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", int(cluster.ports["REDIS_PORT"])).ping()
    check = SERVICES["redis"]["healthcheck"]["test"][1].replace(
        "ping", f"-p {cluster.ports['REDIS_PORT']} ping"
    )
    assert subprocess.run(check, shell=True).returncode == 0


def test_each_site_gets_secrets_of_its_own_and_keeps_them(tmp_path):
    environment = environment_with({"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"})

    def made(name):
        subprocess.run([DEPLOY / "make-secrets.sh", tmp_path / name], check=True, env=environment)
        return {path.name: path.read_text() for path in (tmp_path / name).iterdir()}

    first = made("first")
    assert {f"secrets/{name}" for name in first} >= {each["file"] for each in COMPOSE["secrets"].values()}
    assert made("first") == first
    assert not first.items() & made("second").items()
    assert (tmp_path / "first").stat().st_mode & 0o777 == 0o700


def test_of_the_lasting_services_only_workers_get_the_key_and_none_the_owners_address():
    def given(secret):
        return {
            name
            for name, each in SERVICES.items()
            if secret in each.get("secrets", ()) and "profiles" not in each
        }

    assert (given("signing_key"), given("owner_database_url")) == ({"worker"}, {"migrate"})


def test_the_pinned_requirements_meet_the_projects_and_name_no_host():
    text = (DEPLOY / "requirements.txt").read_text()
    pinned = dict(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["pdf"]):
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier, wanted
    assert "://" not in text
