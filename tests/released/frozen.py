"""A store that a release left behind, and copies of it for today's code to work on."""

import json
import lzma
import shutil
import time
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from unittest import mock

import psycopg

from tests.released.receivers import holdings, mllp_receiver
from tests.support.hl7_peers import HOST, connect
from tests.support.hospital import Hospital
from tests.support.servers import free_port, until
from tests.support.service import ANALYZE, ASYNC, Deployment, run_command

DATABASES = {"embedded": "sqlite", "cluster": "postgresql"}


def content_of(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


class Frozen:
    """One database of a folder such as `format_1`. `making.py` describes the files."""

    def __init__(self, name, setup):
        self.root = Path(__file__).with_name(name)
        self.folder = self.root / DATABASES[setup]
        self.manifest = json.loads((self.root / "manifest.json").read_text())
        self.inputs = {each["name"]: each for each in self.manifest["inputs"]}
        self.public_keys = self.folder / "public-keys.pem"
        self.checkpoint = self.folder / "checkpoint.txt"

    @cached_property
    def answers(self):
        return json.loads(content_of(self.folder / "answers.json.xz"))

    def body(self, name):
        return content_of(self.root / self.inputs[name]["file"])

    def copy_into(self, settings):
        """Fill an empty site, which gets no private key, and migrate it."""
        data = Path(settings["SLEEPBOUNDS_DATA_DIR"])
        data.mkdir(mode=0o700)
        shutil.copyfile(self.public_keys, data / "public-keys.pem")
        if url := settings.get("SLEEPBOUNDS_DATABASE_URL"):
            with psycopg.connect(url) as connection:
                connection.execute(content_of(self.folder / "database.sql.xz"))
        else:
            (data / "sleepbounds.db").write_bytes(content_of(self.folder / "database.db.xz"))
        site = Site(settings)
        site.run("migrate")
        return site


class Site:
    def __init__(self, settings):
        self.settings = settings
        self.data = Path(settings["SLEEPBOUNDS_DATA_DIR"])

    def run(self, *arguments):
        """Gives the output of a command, which must succeed."""
        done = run_command(self.settings, *map(str, arguments))
        assert done.exit_code == 0, done.output
        return done.stdout

    def go_on_without_the_old_key(self):
        self.run("keys", "replace")

    def deliveries(self, *options):
        listed = self.run("deliveries", "list", "--format", "json", *options)
        return [json.loads(line) for line in listed.splitlines()]


class Running:
    """A copy at work, with every door open and an EHR that holds what it held when the store was frozen."""

    def __init__(self, frozen, site, deployment, hospital, receiver):
        self.frozen, self.site, self.client = frozen, site, deployment.client
        self._deployment, self._hospital, self._receiver = deployment, hospital, receiver
        self.mllp_port, self._fetching_port = free_port(), free_port()

    def start(self):
        deployment = self._deployment
        # A Deployment may bring a key of its own, and this site must start as one that lost its key.
        (self.site.data / "signing-key.pem").unlink(missing_ok=True)
        shutil.copyfile(self.frozen.public_keys, self.site.data / "public-keys.pem")
        self.site.go_on_without_the_old_key()

        deployment.spawn("listen", "--port", str(self.mllp_port))
        ports = [self.mllp_port]
        if any(each.get("fetch") for each in self.frozen.inputs.values()):
            ports.append(self._fetching_port)
            with mock.patch.dict(deployment.settings, SLEEPBOUNDS_EHR_FETCH="true"):
                deployment.spawn("serve", "--port", str(self._fetching_port))
        deployment.start()
        until(lambda: all(map(self._listens, ports)), "the other doors")

    def _listens(self, port):
        assert all(each.poll() is None for each in self._deployment.processes), self._deployment.log()
        with suppress(ConnectionError), connect(port):
            return True

    def get(self, path):
        answer = self.client.get(path)
        assert answer.status_code == 200, f"{path}: {answer.text}"
        return answer

    def post(self, name):
        """Send an input as it was first sent, to a door that fetches facts if that one did."""
        sent = self.frozen.inputs[name]
        return self.client.post(
            f"http://{HOST}:{self._fetching_port}{ANALYZE}" if sent["fetch"] else ANALYZE,
            content=self.frozen.body(name),
            params=[tuple(option) for option in sent["options"]],
            headers=ASYNC | {"Content-Type": sent["media_type"]},
        )

    def count_jobs(self):
        return self.get("/fhir/Task?_summary=count").json()["total"]

    def ended(self, job_id):
        """Waits for a job, and gives the status of its Task."""

        def status():
            found = self.get(f"/fhir/Task/{job_id}").json()["status"]
            return found not in ("accepted", "in-progress") and found

        return until(status, "the job to end")

    def delivered(self):
        """Waits until only a held study is in the outbox, and gives the EHR's resources and its ORUs."""
        held = self.frozen.answers["jobs"].get("held")

        def is_empty():
            time.sleep(0.2)  # a look is a whole command, and competes with the couriers
            waiting = [each for each in self.site.deliveries() if each["report"] != held]
            assert not [each for each in waiting if each["state"] == "parked"]
            return not waiting

        until(is_empty, "the deliveries")
        return holdings(self._hospital), list(self._receiver.messages)


@contextmanager
def running_copy(frozen, settings, medplum, logs):
    with closing(Hospital(medplum).start()) as hospital, mllp_receiver() as receiver:
        hospital.put(*frozen.answers["ehr_before"])
        site = frozen.copy_into(
            settings
            | {
                "SLEEPBOUNDS_BASE_URL": frozen.manifest["base_url"],
                "SLEEPBOUNDS_HL7_SITE": str(frozen.root / "inputs" / "hl7-site.toml"),
                "SLEEPBOUNDS_EHR_URL": hospital.url,
                "SLEEPBOUNDS_EHR_MLLP_URL": receiver.url,
                "SLEEPBOUNDS_EHR_ROUTES": "fhir,document,hl7",
                "SLEEPBOUNDS_WEB_PROCESSES": "1",
            }
        )
        with closing(Deployment(logs, dict(site.settings))) as deployment:
            running = Running(frozen, site, deployment, hospital, receiver)
            running.start()
            yield running
