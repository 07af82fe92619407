"""An EHR on loopback: Medplum's FHIR server behind a front that signs clients in, and fails on request."""

import json
import shutil
import socket
import subprocess
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from joserfc import jwt
from joserfc.jwk import KeySet

from sleepbounds.app.delivery.courier import Courier
from sleepbounds.store.work import deliveries
from tests.support.needs import ROOT, require

HOST = "127.0.0.1"
MRN = "urn:example:mrn"
_FOLDER = ROOT / "tools" / "fhir-validator"


@contextmanager
def medplum_server():
    """Gives a client of it."""
    installed = (_FOLDER / "node_modules" / "@medplum" / "fhir-router").is_dir()
    node = require(installed and shutil.which("node"), "Node.js and Medplum's FHIR server")
    with subprocess.Popen([node, _FOLDER / "fhir-server.mjs"], stdout=subprocess.PIPE) as process:
        try:
            url = f"http://{HOST}:{int(process.stdout.readline())}"
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield client
        finally:
            process.kill()


class Call(NamedTuple):
    method: str
    path: str
    """After the base, with its query."""
    headers: dict
    body: bytes

    @property
    def writes(self):
        return self.method != "GET"


class Reply(NamedTuple):
    status: int
    body: object = None
    headers: dict = {}


DROP = Reply(0)
"""The connection is closed with no answer."""


class Hospital:
    """`fault(call)` may give a Reply in place of the server's, which `forward(call)` gives."""

    def __init__(self, medplum, tls=None):
        self._medplum, self._name, self._tls = medplum, uuid.uuid4().hex, tls
        self.calls, self.assertions, self.tokens = [], [], set()
        self.fault = lambda call: None
        self.jwk_set = None
        self.closing = threading.Event()
        # Bound but not listening, the port refuses connections, and no other process can be given it.
        self._server = ThreadingHTTPServer((HOST, 0), _Handler, bind_and_activate=False)
        self._server.hospital = self
        self._server.server_bind()
        self.origin = f"{'https' if tls else 'http'}://{HOST}:{self._server.server_port}"
        self.url = f"{self.origin}/fhir"
        self._is_up = False

    def start(self):
        self._server.server_activate()
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self._is_up = True
        return self

    def close(self):
        self.closing.set()
        if self._is_up:
            self._server.shutdown()
        self._server.server_close()

    def fail(self, times, reply, when=lambda call: call.writes):
        """Answer the next matching calls with `reply`, or with what it gives for the call."""
        left = iter(range(times))

        def fault(call):
            if when(call) and next(left, None) is not None:
                return reply(call) if callable(reply) else reply
            return None

        self.fault = fault

    def take_and_drop(self, call):
        assert self.forward(call).status < 300
        return DROP

    def as_epic(self, call):
        """A fault: every search warns that some kinds of entry are withheld (Epic's code 59204)."""
        if call.writes or "?" not in call.path:
            return None
        reply = self.forward(call)
        warning = {"resource": outcome("warning", "suppressed"), "search": {"mode": "outcome"}}
        return reply._replace(body=reply.body | {"entry": [*reply.body.get("entry", ()), warning]})

    def as_oracle(self, call):
        """A fault: notes are written with data and times, read with a URL, and not found by identifier."""
        if not call.path.startswith("DocumentReference"):
            return None
        if call.writes:
            note = json.loads(call.body)
            attachment, period = note["content"][0]["attachment"], note["context"]["period"]
            dates = (attachment["creation"], period["end"], *period.values())
            is_sound = "data" in attachment and all("T" in each for each in dates)
            return None if is_sound else Reply(422, outcome("error", "business-rule"))
        if "identifier=" in call.path:
            return Reply(400, outcome("error", "invalid"))
        reply = self.forward(call)
        for note in [each["resource"] for each in reply.body.get("entry", ())] or [reply.body]:
            for content in note.get("content", ()):
                del content["attachment"]["data"]
                content["attachment"]["url"] = f"{self.url}/Binary/{note['id']}"
        return reply

    def hang(self, call):
        self.closing.wait()
        return DROP

    def answer(self, call):
        self.calls.append(call)
        if set(call.path) & set('|\\^`{}"<>'):  # as stock Tomcat does, before HAPI sees the call
            return Reply(400, b"<html>Invalid character found in the request target</html>")
        if reply := self.fault(call):
            return reply
        if call.path == ".well-known/smart-configuration":
            return Reply(200, {"token_endpoint": f"{self.origin}/token"})
        if call.path == "token":
            return self._grant(dict(parse_qsl(call.body.decode())))
        if self.jwk_set and call.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return Reply(401)
        return self.forward(call)

    def forward(self, call):
        headers = {name: value for name, value in call.headers.items() if name.startswith("if-")}
        got = self._medplum.request(
            call.method, f"/{self._name}/{call.path}", content=call.body, headers=headers
        )
        return Reply(got.status_code, got.json(), {"Location": got.headers.get("Location", "")})

    def _grant(self, form):
        signed = jwt.decode(form["client_assertion"], KeySet.import_key_set(self.jwk_set), ["RS384", "ES384"])
        self.assertions.append((form, signed))
        self.tokens.add(token := uuid.uuid4().hex)
        return Reply(200, {"access_token": token, "token_type": "Bearer", "expires_in": 300})

    def put(self, *resources):
        for each in resources:
            each = {"id": uuid.uuid4().hex} | each
            path = f"/{self._name}/{each['resourceType']}/{each['id']}"
            self._medplum.put(path, json=each).raise_for_status()

    def held(self, kind):
        found = self._medplum.get(f"/{self._name}/{kind}?_count=1000").json()
        return [entry["resource"] for entry in found.get("entry", ())]

    @property
    def writes(self):
        return [call for call in self.calls if call.writes and call.path != "token"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_call(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path = self.path.removeprefix("/fhir").removeprefix("/")
        reply = self.server.hospital.answer(Call(self.command, path, headers, body))
        self.close_connection = reply is DROP
        with suppress(OSError):
            if reply is DROP:
                return self.connection.shutdown(socket.SHUT_RDWR)
            text = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in ({"Content-Length": str(len(text))} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)
        return None

    do_GET = do_POST = do_PUT = handle_call

    def log_message(self, *_):
        pass


def chart(id="p1", mrn="1001", **more):
    record_number = {"system": MRN, "value": mrn, "type": {"coding": [{"code": "MR"}]}}
    return {"resourceType": "Patient", "id": id, "identifier": [record_number], **more}


def searchset(*resources, next_page=None):
    links = {"link": [{"relation": "next", "url": next_page}]} if next_page else {}
    entries = [{"resource": each} for each in resources]
    return Reply(200, {"resourceType": "Bundle", "type": "searchset", "entry": entries, **links})


def outcome(severity="warning", code="not-found", text="No results"):
    issue = {"severity": severity, "code": code, "diagnostics": text}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def key_file(folder, algorithm):
    key = (
        rsa.generate_private_key(65537, 2048)
        if algorithm == "RS384"
        else ec.generate_private_key(ec.SECP384R1())
    )
    path = folder / f"{algorithm}.pem"
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(key.private_bytes(*form))
    return path


def outbox(service):
    with service.database.reading() as connection:
        return deliveries.latest(connection, 1000)


def states(service):
    return [row.state for row in outbox(service)]


def deliver(service, rounds=1):
    """Be the couriers. Between rounds, more time passes than any back-off takes."""
    couriers = [Courier(service, route) for route in service.settings.routes]
    for done in range(rounds):
        service.now.advance(4000 * bool(done))
        for courier in couriers:
            while courier.deliver_next():
                pass
