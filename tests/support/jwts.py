"""An issuer of JWTs. It signs with `cryptography` alone, so shares no code with what checks them."""

import base64
import json
import threading
import uuid
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from tests.support.service import Clock

ISSUER, AUDIENCE = "https://login.hospital.example", "https://sleep.hospital.example/fhir"
NOW = int(Clock()().timestamp())
ALGORITHMS = ("RS384", "ES384", "RS256", "ES256")

_CURVES = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1()}


def base64url(content):
    raw = content if isinstance(content, bytes) else json.dumps(content).encode()
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


@cache
def private_key(algorithm, owner="hospital", rsa_bits=2048):
    if algorithm in _CURVES:
        return ec.generate_private_key(_CURVES[algorithm])
    return rsa.generate_private_key(65537, rsa_bits)


def jwk(algorithm, owner="hospital", rsa_bits=2048):
    key = private_key(algorithm, owner, rsa_bits)
    numbers, size = key.public_key().public_numbers(), key.key_size // 8
    if algorithm in _CURVES:
        x, y = (base64url(number.to_bytes(size)) for number in (numbers.x, numbers.y))
        parts = {"kty": "EC", "crv": f"P-{key.key_size}", "x": x, "y": y}
    else:
        parts = {"kty": "RSA", "n": base64url(numbers.n.to_bytes(size)), "e": "AQAB"}
    return parts | {"kid": f"{owner}-{algorithm}"}


def key_file(directory, owner="hospital", algorithms=ALGORITHMS):
    path = directory / f"{owner}.jwks.json"
    path.write_text(json.dumps({"keys": [jwk(algorithm, owner) for algorithm in algorithms]}))
    return str(path)


def signed(claims, algorithm="ES384", owner="hospital", **header):
    """A claim or a header that is None is left out."""
    header = {"alg": algorithm, "typ": "JWT", "kid": f"{owner}-{algorithm}"} | header
    parts = ({name: value for name, value in part.items() if value is not None} for part in (header, claims))
    text, key = ".".join(map(base64url, parts)), private_key(algorithm, owner, 2048)
    digest = hashes.SHA384() if algorithm.endswith("384") else hashes.SHA256()
    if algorithm in _CURVES:
        numbers = decode_dss_signature(key.sign(text.encode(), ec.ECDSA(digest)))
        signature = b"".join(number.to_bytes(key.key_size // 8) for number in numbers)
    else:
        signature = key.sign(text.encode(), padding.PKCS1v15(), digest)
    return f"{text}.{base64url(signature)}"


def claims(scope="system/*.rs", **changed):
    usual = {"iss": ISSUER, "aud": AUDIENCE, "exp": NOW + 300, "iat": NOW, "jti": uuid.uuid4().hex}
    return usual | {"client_id": "engine", "scope": scope} | changed


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def trust_hospital(monkeypatch, keys):
    for name, value in {"ISSUER": ISSUER, "AUDIENCE": AUDIENCE, "KEYS": keys}.items():
        monkeypatch.setenv(f"SLEEPBOUNDS_JWT_{name}", value)


class _Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.command, self.path, self.headers, body))
        answers = self.server.answers
        status, headers, content = answers.pop(0) if len(answers) > 1 else answers[0]
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def answering(*answers):
    """A server on loopback that gives each (status, headers, body) in turn, and the last for ever."""
    with HTTPServer(("127.0.0.1", 0), _Scripted) as server:
        server.answers, server.asked, server.url = list(answers), [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
