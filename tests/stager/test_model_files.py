import io
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from sleepbounds.errors import InputError
from tests.support.eeg import MAKERS, makers_files


class Touch:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def arrays(networks, model_files):
    return dict(np.load(io.BytesIO(model_files.encode_model(networks.SimpleSleepNet(2)))))


def refusal(read, path):
    with pytest.raises(InputError) as caught:
        read(path)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.parametrize("name", ["simple-sleep-net", "deep-sleep-net-lite"])
def test_a_saved_model_predicts_the_same(networks, model_files, path, name):
    network = networks.NETWORKS[name](1)
    night = np.random.default_rng(0).normal(0, 30, (4, 1, 3000)).astype(np.float32)
    network.adapt([night])
    network(*networks.excerpt(night, np.arange(2)[:, None] + network.window))  # moves batch norm's statistics
    path.write_bytes(model_files.encode_model(network))
    assert np.array_equal(model_files.load_model(path).hypnodensity(night), network.hypnodensity(night))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"skip1.weight": np.zeros((55, 50))}, "skip1.weight: the shape is (55, 50), and must be (50, 55)"),
        ({"skip1.bias": np.full(50, np.nan)}, "finite floats"),
        ({"skip1.bias": np.full(50, 1e300)}, "finite floats"),
        ({"skip1.bias": np.full(50, "1")}, "finite floats"),
        ({"skip1.bias": None}, "lacks the array 'skip1.bias'"),
        ({"channel_names": np.array(["C3"])}, "channel_names: there must be a name for each"),
        ({"channel_names": np.ones(2)}, "channel_names: there must be a name for each"),
        ({"extra": np.zeros(1)}, "no use for the array 'extra'"),
        ({"channel.weight": np.zeros((10**6, 0))}, "1 to 64 channels"),
        ({"skip1.bias": np.zeros(5_000_000)}, "unpacks to more than 32 MiB"),
    ],
)
def test_wrong_arrays_are_named(model_files, arrays, path, change, cause):
    np.savez_compressed(path, **{name: each for name, each in (arrays | change).items() if each is not None})
    assert cause in refusal(model_files.load_model, path)


def test_damaged_files_are_refused(model_files, arrays, path):
    assert "cannot be read" in refusal(model_files.load_model, path)
    np.savez(path, **arrays)
    whole = path.read_bytes()
    for content in (
        b"",
        whole[:-30],
        whole[:9000] + b"oops" + whole[9004:],
        whole.replace(b"(30, 129)", b"(9**9,99)"),
    ):
        path.write_bytes(content)
        assert "damaged" in refusal(model_files.load_model, path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("index.bias.npy", b"")
    assert "compressed" in refusal(model_files.load_model, path)


def test_no_pickle_is_run(torch, model_files, arrays, path, tmp_path):
    touch = Touch(tmp_path / "ran")
    np.savez(path, **arrays | {"skip1.bias": np.array([touch] * 50)})
    assert "more than numbers" in refusal(model_files.load_model, path)
    path.write_bytes(pickle.dumps(touch))
    assert "more than numbers" in refusal(model_files.load_model, path)
    for as_zip in (True, False):
        torch.save({"classifier.bias": touch}, tmp_path / "state", _use_new_zipfile_serialization=as_zip)
        with tarfile.open(path, "w") as tar:
            tar.add(tmp_path / "state", "state.torch")
            tar.add(tmp_path / "state", "normalization_parameters.json")
        assert "more than numbers" in refusal(model_files.read_checkpoint, path)
    assert not touch.path.exists()


@makers_files
def test_a_checkpoint_with_another_spectrogram_is_refused(model_files, path):
    path.write_bytes(
        (MAKERS / "best_model.gz").read_bytes().replace(b'"max_value": 500', b'"max_value": 250')
    )
    assert "its spectrogram is not" in refusal(model_files.read_checkpoint, path)
