import os
import subprocess
import sys
import zipfile

from tests.support.needs import ROOT

FOLDERS = [ROOT / name for name in ("service", "worker", "migrations")]


def test_no_init_file_hides_the_other_folders_of_the_namespace_package():
    assert [(folder / "sleepbounds").is_dir() for folder in FOLDERS] == [True] * 3
    assert not any((folder / "sleepbounds" / "__init__.py").exists() for folder in FOLDERS)


def test_the_wheel_holds_every_file_and_runs_the_demo_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    for folder in FOLDERS:
        files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
        assert {path.relative_to(folder).as_posix() for path in files} <= packed

    # Without `site`, Python does not follow the editable install back to the checkout.
    libraries = [each for each in sys.path if each.endswith("-packages")]
    path = os.pathsep.join([str(tmp_path / "site"), *libraries])
    demo = subprocess.run(
        [sys.executable, "-S", "-m", "sleepbounds.cli", "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "inclusive policy: eligible" in " ".join(demo.stdout.split())
