import json

import pytest

from sleepbounds.auth.key_set import KeySet, KeysUnavailableError
from sleepbounds.auth.trust import Trust, TrustSettings
from sleepbounds.errors import SettingsError
from tests.support.jwts import answering, jwk, key_file

OLD, NEW = jwk("ES384", "old"), jwk("ES384", "new")


def holding(*keys, **headers):
    return 200, headers, {"keys": keys}


def ids(keys):
    return [key.kid for key in keys]


def test_keys_at_a_url_are_fetched_once_and_again_after_five_minutes():
    with answering(holding(OLD), holding(NEW)) as server:
        keys = KeySet(server.url, "jwt_keys")
        assert [ids(keys.find("old-ES384", now)) for now in (0, 299, 300)] == [
            ["old-ES384"],
            ["old-ES384"],
            [],
        ]
        assert len(server.asked) == 2


def test_keys_are_kept_no_longer_than_their_cache_control_says():
    with answering(holding(OLD, **{"Cache-Control": "public, max-age=60"}), holding(NEW)) as server:
        keys = KeySet(server.url, "jwt_keys")
        assert [bool(keys.find("old-ES384", now)) for now in (0, 59, 60)] == [True, True, False]


def test_a_new_key_is_found_at_once_but_made_up_ids_cause_one_fetch_in_ten_seconds():
    with answering(holding(OLD), holding(OLD, NEW)) as server:
        keys = KeySet(server.url, "jwt_keys")
        keys.find("old-ES384", 0)
        assert ids(keys.find("new-ES384", 20)) == ["new-ES384"]
        assert not any(keys.find(f"guess-{number}", 20 + number / 10) for number in range(200))
        assert len(server.asked) == 3


@pytest.mark.parametrize("fault", [(500, {}, b""), (200, {}, b"<html>"), (302, {"Location": "/other"}, b"")])
def test_while_the_issuer_is_down_its_last_keys_serve_for_an_hour(fault):
    with answering(holding(OLD), fault) as server:
        keys = KeySet(server.url, "jwt_keys")
        assert keys.find("old-ES384", 0)
        assert keys.find("old-ES384", 3599)
        with pytest.raises(KeysUnavailableError):
            keys.find("old-ES384", 3600)
        assert {path for _, path, _, _ in server.asked} == {"/"}


@pytest.mark.filterwarnings("ignore:Key size")
def test_shared_secrets_short_keys_and_broken_ones_are_passed_over(tmp_path):
    others = [{"kty": "oct", "k": "c2VjcmV0", "kid": "secret"}, {"kty": "EC"}, {}]
    path = tmp_path / "keys.json"
    path.write_text(json.dumps({"keys": [*others, jwk("RS384", "short", 1024), OLD]}))
    assert ids(KeySet(str(path), "jwt_keys").find(None, 0)) == ["old-ES384"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_is_read_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "keys.json"
    path.write_text(json.dumps({"keys": [OLD]}, indent=2), encoding, newline="\r\n")
    assert ids(KeySet(str(path), "jwt_keys").find(None, 0)) == ["old-ES384"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read"), ("-----BEGIN", "not a JWK Set"), ('{"keys": []}', "holds no")],
)
def test_a_bad_key_file_stops_the_start(tmp_path, content, cause):
    if content:
        (tmp_path / "keys.json").write_text(content)
    with pytest.raises(SettingsError, match=f"SLEEPBOUNDS_JWT_KEYS: {cause}"):
        KeySet(str(tmp_path / "keys.json"), "jwt_keys")


def test_keys_are_not_taken_over_plain_http_from_another_machine():
    with pytest.raises(SettingsError, match="plain HTTP"):
        KeySet("http://login.hospital.example/keys", "jwt_keys")


def test_an_issuer_is_never_trusted_without_an_audience(tmp_path):
    with pytest.raises(SettingsError, match=r"^SLEEPBOUNDS_JWT_AUDIENCE"):
        Trust.of(TrustSettings(jwt_issuer="a", jwt_keys=key_file(tmp_path)))
    with pytest.raises(SettingsError, match=r"^SLEEPBOUNDS_BASE_URL"):
        Trust.of(TrustSettings(cds_issuer="a", cds_keys=key_file(tmp_path)))
