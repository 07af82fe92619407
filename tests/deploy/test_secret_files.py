import pytest

from sleepbounds.app import ServiceSettings
from sleepbounds.errors import SettingsError
from sleepbounds.settings import load

URL = "postgresql://user:secret@db/x"


@pytest.mark.parametrize("saved", [URL, URL + "\n", f"\ufeff{URL}\r\n\r\n"])
def test_a_setting_can_come_from_a_file(tmp_path, saved):
    (tmp_path / "url").write_bytes(saved.encode())
    assert load(ServiceSettings, {"SLEEPBOUNDS_DATABASE_URL_FILE": str(tmp_path / "url")}).database_url == URL


@pytest.mark.parametrize(
    ("content", "beside", "words"),
    [
        (None, "", "cannot read"),
        (b"\n", "", "is empty"),
        (URL.encode("utf-16"), "", "not UTF-8"),
        (URL.encode(), URL, "either"),
    ],
)
def test_a_file_that_cannot_be_used_never_means_the_default(tmp_path, content, beside, words):
    if content is not None:
        (tmp_path / "url").write_bytes(content)
    given = {"SLEEPBOUNDS_DATABASE_URL_FILE": str(tmp_path / "url"), "SLEEPBOUNDS_DATABASE_URL": beside}
    with pytest.raises(SettingsError, match=words) as raised:
        load(ServiceSettings, given)
    assert "user:" not in str(raised.value)
