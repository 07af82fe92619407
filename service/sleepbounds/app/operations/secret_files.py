"""A cluster's passwords, the addresses that hold them, and its signing key, as files in one folder."""

import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from sleepbounds.app.operations.keys import PUBLIC_KEYS, read_signer
from sleepbounds.errors import InputError
from sleepbounds.record.public_keys import public_pem
from sleepbounds.record.seal import Signer
from sleepbounds.store.engine.roles import roles_script

_NEW_PASSWORD = partial(secrets.token_hex, 24)


def make_secrets(folder: Path, postgres: str, redis: str) -> list[str]:
    """Write the files that are missing, and give their names. Each follows from those before it."""

    def password(name: str) -> str:
        return quote(_read(folder / f"{name}_password"), safe="")

    def redis_conf() -> str:
        # Redis keeps nothing on disk, since the database knows every job. It reads \xNN between quotes.
        escaped = password("redis").replace("%", r"\x")
        return f'requirepass "{escaped}"\nsave ""'

    recipes: dict[str, Callable[[], str]] = {
        **{f"{name}_password": _NEW_PASSWORD for name in ("postgres", "owner", "service", "redis")},
        "signing_key": lambda: Signer.generate().to_pem().decode(),
        PUBLIC_KEYS: lambda: public_pem(read_signer(folder / "signing_key").public_key).decode(),
        "owner_database_url": lambda: (
            f"postgresql://sleepbounds_owner:{password('owner')}@{postgres}/sleepbounds"
        ),
        "database_url": lambda: f"postgresql://sleepbounds:{password('service')}@{postgres}/sleepbounds",
        "broker_url": lambda: f"redis://:{password('redis')}@{redis}/0",
        "redis_conf": redis_conf,
        "roles.sql": lambda: roles_for(folder),
    }
    try:
        # Compose mounts each file as it is, for a user of the container's own. So the folder guards them.
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        missing = [name for name in recipes if not (folder / name).exists()]
        for name in missing:
            draft = folder / f"{name}.new"
            draft.write_text(recipes[name]().rstrip("\n") + "\n", encoding="utf-8")
            draft.replace(folder / name)
        for name in recipes:
            (folder / name).chmod(0o644)
    except OSError as error:
        raise InputError(f"cannot write the secrets: {error.strerror}", str(folder)) from None
    return missing


def roles_for(folder: Path) -> str:
    """The SQL that makes the roles and the database that the folder's two addresses name."""
    return roles_script(_read(folder / "owner_database_url"), _read(folder / "database_url"))


def _read(path: Path) -> str:
    try:
        if text := path.read_text(encoding="utf-8-sig").strip():
            return text
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", str(path)) from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8", str(path)) from None
    raise InputError("it is empty", str(path))
