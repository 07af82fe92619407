"""Each door of a running service, on a usual study and on one ten times its size, and the bytes stored.

Usage: python -m benchmarks.doors [FILE...]   The Bundles are used for the bytes and the commands.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from benchmarks.nights import bundles
from benchmarks.sites import SETUPS, Client, Missing, another, median_ms, post_all, running, template
from sleepbounds.fhir.xml import from_json
from tests.support import hl7_messages
from tests.support.bundles import bundle, encoded, events, sleep, study
from tests.support.hl7_peers import connect, framed, read_frame
from tests.support.servers import free_port, until
from tests.support.service import ANALYZE, COMMAND, environment_with, report_of

XML = {"Content-Type": "application/fhir+xml"}
STORED = 1000


def night(hypopneas):
    return template(encoded(bundle(study(), sleep(7), events("hypopnea", hypopneas, 7, duration_s=4))))


def http_doors(client, body):
    """Milliseconds for each call."""
    as_xml = from_json(body)
    report = report_of(msgspec.json.decode(client.call(ANALYZE, another(body))))
    address, patient = f"/fhir/DiagnosticReport/{report['id']}", report["subject"]["reference"]
    calls = {
        "$analyze": lambda: client.call(ANALYZE, another(body)),
        "$analyze, XML both ways": lambda: client.call(ANALYZE, another(as_xml), XML),
        "$validate": lambda: client.call("/fhir/$validate", body),
        "read": lambda: client.call(address),
        "search by patient": lambda: client.call(f"/fhir/Observation?patient={patient}"),
        "search, a page of 50": lambda: client.call("/fhir/DiagnosticReport"),
        "$report, HTML": lambda: client.call(f"{address}/$report"),
        "$report, PDF": lambda: client.call(f"{address}/$report", headers={"Accept": "application/pdf"}),
    }
    return {name: median_ms(call, 15) for name, call in calls.items()}


def mllp_ms(deployment):
    """From a message to its acknowledgement, while the listener also works the jobs."""
    port = free_port()
    deployment.spawn("listen", "--port", str(port))
    until(lambda: '"listening"' in deployment.log_path.read_text(), "the listener")
    message = hl7_messages.oru(obr={3: "000000000000^LAB"})
    with connect(port) as connection:

        def exchange():
            connection.sendall(framed(another(message)))
            if b"MSA|AA" not in read_frame(connection):
                raise SystemExit("a message was refused")

        return median_ms(exchange, 100)


def stored_bytes(database):
    size = "PRAGMA page_count" if database.is_sqlite else "SELECT pg_database_size(current_database())"
    with database.reading() as connection:
        unit = connection.exec_driver_sql("PRAGMA page_size").scalar() if database.is_sqlite else 1
        return unit * connection.exec_driver_sql(size).scalar()


def print_storage(setup, studies):
    with suppress(Missing), running(setup) as deployment:
        before = stored_bytes(deployment.service.database)
        post_all(deployment, studies, 4)
        each_kb = (stored_bytes(deployment.service.database) - before) / len(studies) / 1000
        print(f"stored, {setup:18}{each_kb:8.1f} kB a study", flush=True)


def print_commands(studies):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "studies.jsonl").write_bytes(b"\n".join(map(another, studies)))
        for line in ("import studies.jsonl", "audit verify", "audit replay"):
            began = time.perf_counter()
            command = [COMMAND, *line.split()]
            subprocess.run(command, cwd=folder, env=environment_with({}), check=True, capture_output=True)
            print(f"{line:26}{time.perf_counter() - began:8.1f} s for {len(studies)} studies", flush=True)


def main(paths):
    bodies = night(500), night(5000)
    with running("embedded") as deployment, closing(Client(deployment)) as client:
        usual, large = (http_doors(client, body) for body in bodies)
        print(f"{'ms, by the size of JSON':26}" + "".join(f"{len(body) // 1000:5} kB" for body in bodies))
        for name in usual:
            print(f"{name:26}{usual[name]:8.1f}{large[name]:8.1f}")
        print(f"{'HL7 over MLLP':26}{mllp_ms(deployment):8.1f}", flush=True)
    templates = [template(body) for body in bundles(paths)]
    studies = templates * -(-STORED // len(templates))
    for setup in SETUPS:
        print_storage(setup, studies)
    print_commands(studies)


if __name__ == "__main__":
    main(sys.argv[1:])
