"""Stands in for `docker compose run`, `exec` and `up`, in a folder like `deploy/`.

A command runs natively, with its service's settings and only its secrets. The database is `DATABASE_URL`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def main(_compose, verb, *words):
    if verb == "up":
        return 0
    compose = yaml.safe_load(Path("compose.yaml").read_text())
    name, *arguments = words[words.index("--user") + 2 :] if verb == "run" else words
    service = compose["services"][name]
    with tempfile.TemporaryDirectory() as mounted:
        for secret in service.get("secrets", ()):
            shutil.copy(compose["secrets"][secret]["file"], Path(mounted, secret))
            if secret.endswith("database_url"):
                assert service.get("network_mode") != "none"
                Path(mounted, secret).write_text(os.environ["DATABASE_URL"])
        places = {"/run/secrets": mounted, "/secrets": "secrets", "/backups": "backups"}

        def natively(word):
            return re.sub(f"^({'|'.join(places)})", lambda found: places[found[0]], word)

        given = {key: natively(value) for key, value in service["environment"].items()}
        given.pop("SLEEPBOUNDS_SERVICE_ROLE", None)  # the test's server has no roles
        command = [
            *service.get("entrypoint", ()),
            *map(natively, arguments),
        ]
        return subprocess.run(command, env=os.environ | given).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
