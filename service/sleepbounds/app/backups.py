"""A backup is a private folder: the database, the signing key, and a manifest that is written last."""

import hashlib
import os
import shutil
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from sleepbounds.app.keys import FIELD, save_key
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.settings import read_file, variable
from sleepbounds.store import dumps

MANIFEST = "manifest.json"
KEY = "signing-key.pem"


class Manifest(Struct, frozen=True):
    format: Literal[1]
    taken_at: datetime
    sha256: dict[str, str]
    """Of each file, by its name."""


def back_up(service: Service, folder: Path) -> Manifest:
    """Make a new folder, and leave none if the backup cannot be completed."""
    key = read_file(service.settings.key_path, FIELD)
    try:
        folder.mkdir(mode=0o700, parents=True)
        try:
            return _fill(service, folder, key)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    except OSError as error:
        raise InputError(f"cannot make the backup: {error.strerror}", str(folder)) from None


def _fill(service: Service, folder: Path, key: bytes) -> Manifest:
    taken_at = service.now()
    files = [folder / dumps.file_name(service.database), folder / KEY]
    for path in files:
        path.touch(mode=0o600)
    dumps.dump(service.database, files[0])
    files[1].write_bytes(key)
    manifest = Manifest(1, taken_at, {path.name: _digest(path) for path in files})
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    for path in (*files, folder / MANIFEST):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    return manifest


def restore(service: Service, folder: Path) -> Manifest:
    """Fill an empty database and put the key in place. Nothing that exists is ever replaced."""
    dump = folder / dumps.file_name(service.database)
    manifest = _checked(folder, dump.name)
    if service.database.schema_revision() is not None:
        raise InputError("the database is not empty; restore into a new database or data directory")
    key, key_path = (folder / KEY).read_bytes(), service.settings.key_path
    if not os.path.exists(key_path):
        save_key(key_path, key)
    elif read_file(key_path, FIELD) != key:
        raise SettingsError(f"{key_path} is not the backup's key; move it away first", variable(FIELD))
    dumps.load(service.database, dump)
    return manifest


def _checked(folder: Path, dump_name: str) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        if dump_name not in manifest.sha256:
            raise InputError("it comes from the other kind of database (SQLite or PostgreSQL)", str(folder))
        for name in (dump_name, KEY):
            if _digest(folder / name) != manifest.sha256.get(name):
                raise InputError("the file has changed since the backup was taken", str(folder / name))
    except OSError as error:
        raise InputError(f"not a whole backup: {error.strerror}", str(error.filename)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not a manifest of this release: {error}", str(folder / MANIFEST)) from None
    return manifest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
