"""A model file is a NumPy archive of floats and names, so loading one runs no code."""

import json
import re
import tarfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, is_zipfile

import numpy as np
import torch
from numpy.typing import NDArray

from sleepbounds.errors import InputError, MalformedError, TooLargeError, quoted
from sleepbounds.stager.networks import DeepSleepNetLite, SimpleSleepNet, Stager
from sleepbounds.stager.signals import CLIP_UV, RATE_HZ

_MAX_BYTES = 32 * 2**20
_NAMES = "channel_names"
_GRU_ARRAY = re.compile(r"(weight|bias)_([ih])h_l0(_reverse)?$")
_OUR_NAME = {
    "eeg.encoder.filter_reduction": "frequency",
    "eeg.encoder.virtual_channels": "channel",
    "eeg.encoder.gru": "frame_gru",
    "reducer.eeg.context_matrix": "attention.weight",
    "reducer.eeg.context_": "attention.",
    "features_encoder.layers.0.linear_0": "index",
    "sequence_encoder.encoder.0.residual_connection": "skip1",
    "sequence_encoder.encoder.1.residual_connection": "skip2",
    "sequence_encoder.encoder.0.gru": "gru1",
    "sequence_encoder.encoder.1.gru": "gru2",
}
_MAKERS_STEPS = [
    {"min_value": -CLIP_UV, "max_value": CLIP_UV},
    {"logpower": True, "window_duration": 2, "window_overlap": 1, "fs": RATE_HZ, "clamp": 1e-20},
]


def encode_model(network: Stager) -> bytes:
    arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in _tensors(network).items()}
    if network.channel_names:
        arrays[_NAMES] = np.array(network.channel_names)
    np.savez(file := BytesIO(), **arrays)
    return file.getvalue()


def load_model(path: Path) -> Stager:
    """The arrays' names tell which network it is, and their shapes how many channels it takes."""
    with _reading(path, "a model file (.npz); `stager convert` takes the makers' checkpoint") as file:
        _check_zip(file)
        with np.load(file, allow_pickle=False) as arrays:
            return _network(arrays)


def read_checkpoint(path: Path) -> Stager:
    """SimpleSleepNet as dreem-learning-open saves it: a plain tar of pickled tensors and JSON."""
    with _reading(path, "a checkpoint of SimpleSleepNet") as file, tarfile.open(None, "r:", file) as tar:
        _check_sizes(member.size for member in tar)
        state, settings = (
            BytesIO(member.read() if (member := tar.extractfile(name)) else b"")
            for name in ("state.torch", "normalization_parameters.json")
        )
        if is_zipfile(state):
            _check_zip(state)
        state.seek(0)
        # With `weights_only`, the pickle can name nothing but tensors and plain containers.
        tensors = torch.load(state, map_location="cpu", weights_only=True)
        _check_sizes(tensor.nbytes for tensor in tensors.values())
        [signals] = json.load(settings)["signals"]
        *steps, scaling = (step["args"] for step in signals["normalization"])
        if steps != _MAKERS_STEPS:
            raise MalformedError("its spectrogram is not that of the published SimpleSleepNet")
        arrays = {
            "spectrogram.mean": np.array(scaling["mu"])[0, 0, :, :, 0],
            "spectrogram.std": np.array(scaling["sigma"])[0, 0, :, :, 0],
        }
        for name, tensor in tensors.items():
            for theirs, ours in _OUR_NAME.items():
                name = name.replace(theirs, ours)
            is_vector = name in ("attention.bias", "attention.vector")
            arrays[_stored_name(name)] = (tensor.flatten() if is_vector else tensor).numpy()
        return _network(arrays)


@contextmanager
def _reading(path: Path, what: str) -> Iterator[BytesIO]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise MalformedError(f"cannot be read: {error.strerror}", str(path)) from None
    try:
        _check_sizes([len(data)])
        with warnings.catch_warnings(action="ignore"):
            yield BytesIO(data)
    except InputError as error:
        raise error.within(str(path)) from None
    except Exception:  # zip, tar, NumPy and pickle have dozens of ways to report damage
        raise MalformedError(f"damaged, or holds more than numbers, or is not {what}", str(path)) from None


def _check_sizes(sizes: Iterable[int]) -> None:
    if sum(sizes) > _MAX_BYTES:
        raise TooLargeError(f"it unpacks to more than {_MAX_BYTES // 2**20} MiB, which no model does")


def _check_zip(file: BytesIO) -> None:
    members = ZipFile(file).infolist()
    _check_sizes(member.file_size for member in members)
    # With any other method, `zipfile` unpacks more than the size that a member declares.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise MalformedError("it is compressed in a way that NumPy never writes")
    file.seek(0)


def _network(arrays: Mapping[str, NDArray[Any]]) -> Stager:
    is_simple = any(name.startswith("frame_gru.") for name in arrays)
    network = SimpleSleepNet(len(arrays["channel.weight"])) if is_simple else DeepSleepNetLite()
    tensors = _tensors(network)
    if odd := sorted(tensors.keys() ^ (arrays.keys() - {_NAMES})):
        fault = "lacks" if odd[0] in tensors else "has no use for"
        raise MalformedError(f"as {type(network).__name__}, it {fault} the array {quoted(odd[0])}")
    for name, tensor in tensors.items():
        array = arrays[name]
        if array.shape != tensor.shape:
            raise MalformedError(f"the shape is {array.shape}, and must be {tuple(tensor.shape)}", name)
        if array.dtype.kind != "f" or not np.isfinite(array := array.astype(np.float32)).all():
            raise MalformedError("the values must be finite floats", name)
        tensor.copy_(torch.from_numpy(array))
    if (names := arrays.get(_NAMES)) is not None:
        if names.dtype.kind != "U" or names.shape != (network.channels,):
            raise MalformedError("there must be a name for each channel", _NAMES)
        network.channel_names = names.tolist()
    return network


def _tensors(network: Stager) -> dict[str, torch.Tensor]:
    """Batch norm's count of batches is left out, since nothing reads it."""
    state = network.state_dict()
    return {_stored_name(name): each for name, each in state.items() if each.is_floating_point()}


def _stored_name(name: str) -> str:
    """PyTorch's `gru1.bias_hh_l0_reverse` is stored as `gru1.backward.hidden.bias`."""
    return _GRU_ARRAY.sub(
        lambda m: f"{'backward' if m[3] else 'forward'}.{'input' if m[2] == 'i' else 'hidden'}.{m[1]}", name
    )
