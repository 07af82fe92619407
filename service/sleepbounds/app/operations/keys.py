"""The private key that seals records, and the list of public keys that is kept beside it."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sleepbounds.app.service import Service, ServiceSettings
from sleepbounds.errors import InputError, SettingsError
from sleepbounds.record.public_keys import parse_keyring, parse_public_keys, public_pem, retirement_line
from sleepbounds.record.seal import Keyring, Signer
from sleepbounds.settings import read_file, variable
from sleepbounds.store import Lock, records

FIELD = "signing_key_file"
PUBLIC_KEYS = "public-keys.pem"
_IF_LOST = "restore it from a backup, or if it is lost for good run `sleepbounds keys replace`"


def create_key(path: Path) -> Signer:
    signer = Signer.generate()
    if not os.path.lexists(path):
        _publish(path, signer.public_key)  # before it can seal anything
    save_key(path, signer.to_pem())
    return signer


def rotate_key(settings: ServiceSettings) -> Signer:
    """Put a new key in the place of the old one, of which only the public half is kept."""
    path, signer = settings.key_path, Signer.generate()
    _publish(path, read_signer(path).public_key, signer.public_key)
    save_key(path, signer.to_pem(), place=_take_over)
    return signer


def _take_over(draft: Path, path: Path) -> None:
    """Whoever could read the old key can read the new one: a worker may run as another user."""
    old, new = path.stat(), draft.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.chown(draft, old.st_uid, old.st_gid)
    shutil.copymode(path, draft)
    os.replace(draft, path)


def replace_lost_key(service: Service, public_key_files: Iterable[Path], trust_database: bool) -> Signer:
    """Make a new key where the old one is missing, and keep every key that sealed a record trusted."""
    path = service.settings.key_path
    if os.path.lexists(path):
        raise SettingsError(
            f"{path} is not lost; to change it, run `sleepbounds keys rotate`", variable(FIELD)
        )
    trusted: dict[str, bytes] = {}
    for each in (*local_key_files(service.settings), *public_key_files):
        trusted |= parse_public_keys(read_file(each, FIELD), str(each))
    with service.database.reading() as connection:
        used = records.known_keys(connection)
    if (unknown := sorted(used.keys() - trusted.keys())) and not trust_database:
        raise InputError(
            f"the database has a key that no {PUBLIC_KEYS} here vouches for: {', '.join(unknown)}; "
            "give a copy from a backup or an auditor with --public-key, or accept it with --trust-database"
        )
    _publish(path, *(used | trusted).values())
    return create_key(path)


def save_key(path: Path, pem: bytes, place: Callable[[Path, Path], None] = os.link) -> None:
    """Write a key that only its owner can read. It appears whole, and by default never replaces another."""
    with _writing(path), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        _append(draft, pem)
        place(draft, path)


def local_key_files(settings: ServiceSettings) -> list[Path]:
    """The lists of public keys that lie beside this machine's private key, and in its data directory."""
    paths = {settings.key_path.with_name(PUBLIC_KEYS), settings.data_dir / PUBLIC_KEYS}
    return sorted(filter(os.path.exists, paths))


def _publish(key_path: Path, *public_keys: bytes) -> None:
    path = key_path.with_name(PUBLIC_KEYS)
    with _writing(path):
        known = path.read_bytes() if path.exists() else b""
        pems = map(public_pem, public_keys)
        _append(path, b"".join(pem for pem in pems if pem not in known))


def restore_public_keys(key_path: Path, listed: bytes) -> None:
    """Add a backup's list, with its retirements. A whole one is left alone: it may be read-only."""
    path = key_path.with_name(PUBLIC_KEYS)
    with _writing(path):
        known = path.read_bytes() if path.exists() else b""
        if not set(listed.splitlines()) <= set(known.splitlines()):
            _append(path, listed)


def _append(path: Path, content: bytes) -> None:
    with path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise SettingsError(f"cannot create the key: {error.strerror}", str(path)) from None


def load_signer(service: Service) -> Signer:
    """Only a new embedded store makes its own key. A store that has had one never gets another unasked."""
    settings, path = service.settings, service.settings.key_path
    if not os.path.exists(path):
        with service.database.reading() as connection:
            has_had_one = bool(records.known_keys(connection))
        if not (has_had_one or settings.is_cluster or settings.signing_key_file):
            with suppress(SettingsError):  # another process may have been first
                return create_key(path)
        elif not os.path.exists(path):
            remedy = _IF_LOST if has_had_one else "make one with `sleepbounds keys create`"
            raise SettingsError(f"there is no signing key at {path}; {remedy}", variable(FIELD))
    return read_signer(path)


def read_signer(path: Path) -> Signer:
    signer = Signer.from_pem(read_file(path, FIELD))
    if signer is None:
        raise SettingsError(f"{path} is not an unencrypted Ed25519 private key in PEM form", variable(FIELD))
    return signer


def local_keyring(settings: ServiceSettings) -> Keyring | None:
    files = {str(path): read_file(path, FIELD) for path in local_key_files(settings)}
    return parse_keyring(files) if files else None


def retire_other_keys(service: Service, successor: Signer) -> list[str]:
    """End their ranges at the end of the chain. Gives a line for `public-keys.pem` on every retired key."""
    with service.database.writing(Lock.CHAIN) as connection:
        if records.is_retired(connection, successor.key_id):
            raise SettingsError(f"the key {successor.key_id} is itself retired", variable(FIELD))
        known = records.keyring(connection)
        if old := known.keys.keys() - known.retired.keys() - {successor.key_id}:
            end = records.checkpoint(connection, records.head(connection).number)
            for key_id in sorted(old):
                records.retire_key(connection, key_id, end)
        return [retirement_line(*each) for each in records.keyring(connection).retired.items()]


def publish_retirements(settings: ServiceSettings, lines: Iterable[str]) -> None:
    path = settings.key_path.with_name(PUBLIC_KEYS)
    with _writing(path):
        known = path.read_bytes()
        _append(path, b"".join(line for line in map(str.encode, lines) if line not in known))
