"""The private key that seals records, and the list of public keys that is kept beside it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sleepbounds.app.service import ServiceSettings
from sleepbounds.audit import Signer
from sleepbounds.errors import SettingsError
from sleepbounds.settings import read_file, variable

FIELD = "signing_key_file"
PUBLIC_KEYS = "public-keys.pem"


def create_key(path: Path) -> Signer:
    signer = Signer.generate()
    save_key(path, signer.to_pem())
    return signer


def save_key(path: Path, pem: bytes) -> None:
    """Write a key that only its owner can read. It appears whole, and never replaces another."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(pem)
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    except OSError as error:
        raise SettingsError(f"cannot create the key: {error.strerror}", str(path)) from None


def load_signer(settings: ServiceSettings) -> Signer:
    """Only the embedded set-up makes its own key, and only where none was named."""
    path = settings.key_path
    if not os.path.exists(path):
        if settings.is_cluster or settings.signing_key_file:
            raise SettingsError(
                f"there is no signing key at {path}; make one with `sleepbounds keys create`", variable(FIELD)
            )
        with suppress(SettingsError):  # another process may have been first
            return create_key(path)
    return _read_signer(path)


def _read_signer(path: Path) -> Signer:
    signer = Signer.from_pem(read_file(path, FIELD))
    if signer is None:
        raise SettingsError(f"{path} is not an unencrypted Ed25519 private key in PEM form", variable(FIELD))
    return signer
