"""The other web servers around the service: any small site, a reverse proxy and an OpenID provider."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager

from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from tests.support.needs import NODE_TOOLS, node_package
from tests.support.servers import free_port, until

CLIENT_ID, CLIENT_SECRET = "sleepbounds", "a secret: 100% +/="


@contextmanager
def serving(application, host="127.0.0.1"):
    """Give the address of a WSGI application. To a browser, `localhost` is another site than 127.0.0.1."""
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield f"http://{host}:{server.port}"
    finally:
        server.shutdown()


def proxy_to(url, prefix):
    """It takes the prefix off, and has nothing outside it."""
    route = {"target": url, "remove_prefix": True, "host": None, "headers": {"X-Forwarded-Prefix": prefix}}
    return serving(ProxyMiddleware(NotFound(), {prefix: route}, timeout=60))


@contextmanager
def openid_provider(callback, accounts):
    """npm's oidc-provider. `accounts` has, by `sub`, the claims for `id_token` and those for `userinfo`."""
    node_package("oidc-provider")
    port = free_port()
    client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "redirect_uris": [callback]}
    given = json.dumps({"port": port, "client": client, "accounts": accounts})
    with subprocess.Popen(["node", NODE_TOOLS / "openid-provider.mjs", given]) as process:
        try:
            until(lambda: process.poll() is not None or _listens(port), "the OpenID provider")
            assert process.poll() is None
            yield f"http://localhost:{port}"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def openid_settings(issuer):
    return {
        "SLEEPBOUNDS_OIDC_ISSUER": issuer,
        "SLEEPBOUNDS_OIDC_CLIENT_ID": CLIENT_ID,
        "SLEEPBOUNDS_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "SLEEPBOUNDS_OIDC_GROUPS": "physicians=read submit; auditors=audit",
    }
