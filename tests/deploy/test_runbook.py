"""The runbook's recipes for backup and restore, run as they are written, after a rotation."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.operations.keys import load_signer
from tests.support import compose
from tests.support.servers import Postgres, started
from tests.support.service import counted_study, send
from tests.support.shell import pasted

ROOT = Path(__file__).parents[2]
SECTION = (ROOT / "docs/runbook.md").read_text().partition("## Backup and restore")[2]
PLAIN, ROTATE, BACK_UP, RESTORE, RESTORE_OWN = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)[:5]


def shell(script, folder, settings):
    docker = f'docker() {{ "{sys.executable}" "{compose.__file__}" "$@"; }}\n'
    return pasted(docker + script, folder, settings)


def seal(service, name):
    Runner(service, load_signer(service)).run(send(service, counted_study(identifier=name)).id)


def test_the_plain_recipe(settings, service, new_settings, setup, tmp_path):
    for verb in ("create", "rotate"):
        shell(f"sleepbounds keys {verb}", tmp_path, settings)
        seal(service, verb)
    back_up, restore = PLAIN.split("\n\n")
    shell(back_up, tmp_path, settings)
    restored = new_settings(setup)
    said = shell(restore, tmp_path, restored)
    assert "was retired" in Path(restored["SLEEPBOUNDS_DATA_DIR"], "public-keys.pem").read_text()
    assert "all holds" in said and "trusting the keys" in said

    if setup == "cluster":
        with started(Postgres) as new:
            where = {"PGHOST": "127.0.0.1", "PGPORT": str(new.port)}
            said = shell(RESTORE_OWN.replace("5432", str(new.port)), tmp_path, where)
        assert "all holds" in said and "trusting the keys" in said and "not retired" not in said


@pytest.mark.parametrize("setup", ["cluster"])
def test_the_compose_recipe(settings, service, postgres, tmp_path):
    ignored = shutil.ignore_patterns("secrets", "backups")
    old, new = (shutil.copytree(ROOT / "deploy", tmp_path / name, ignore=ignored) for name in ("old", "new"))
    shell("./make-secrets.sh", old, {})
    service.settings.data_dir.mkdir(exist_ok=True)
    service.settings.key_path.symlink_to(old / "secrets/signing_key")
    seal(service, "before")
    shell(ROTATE, old, {"DATABASE_URL": settings["SLEEPBOUNDS_DATABASE_URL"]})
    assert "was retired" in (old / "secrets/public-keys.pem").read_text()
    assert (old / "secrets/signing_key").stat().st_mode & 0o777 == 0o644
    seal(service, "after")
    shell(BACK_UP, old, {"DATABASE_URL": settings["SLEEPBOUNDS_DATABASE_URL"]})
    shutil.copytree(old / "backups", new / "backups")
    said = shell(RESTORE, new, {"DATABASE_URL": postgres.new_database()})
    assert "all holds" in said and "trusting the keys" in said and "not retired" not in said
