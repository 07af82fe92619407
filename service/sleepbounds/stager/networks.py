"""SimpleSleepNet (Guillot et al. 2020, doi:10.1109/TNSRE.2020.3011181) and DeepSleepNet-Lite (as in Fiorillo
et al. 2023, doi:10.1093/sleep/zsad028), each with the habits of its published training.

The layers' names are those of the arrays in a model file.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sleepbounds.errors import UnsoundError
from sleepbounds.scorers.epochs import STAGES, Codes
from sleepbounds.stager.signals import CLIP_UV, RATE_HZ, Epochs
from sleepbounds.stats import Floats

_EPOCHS_AT_ONCE = 32


def excerpt(night: Epochs, epochs: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
    """These epochs' signals and numbers. Beyond the night are zeros, numbered as the nearest epoch."""
    nearest = epochs.clip(0, len(night) - 1)
    signals = night[nearest]
    signals[nearest != epochs] = 0
    return torch.from_numpy(signals), torch.from_numpy(nearest).float()


class Stager(nn.Module):
    """Maps a batch of windows, as `excerpt` gives them, to the logits of their `staged` epochs."""

    window: ClassVar[NDArray[np.intp]]
    """The epochs that it sees, counted from the middle one."""
    staged: ClassVar[NDArray[np.intp]]
    most_channels: ClassVar[int]
    batch_size: ClassVar[int]
    learning_rate: ClassVar[float]
    patience: ClassVar[float]
    """Training stops after this many passes with no better validation accuracy."""
    channel_names: Sequence[str] = ()
    """Those that it was trained on. The makers' models have none."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        if not 1 <= channels <= (most := self.most_channels):
            limit = "one channel" if most == 1 else f"1 to {most} channels"
            raise UnsoundError(f"{type(self).__name__} takes {limit}, not {channels}")
        self.channels = channels

    def hypnodensity(self, night: Epochs) -> Floats:
        self.eval()
        with torch.no_grad():
            density: Floats = self._logits(night).cpu().double().softmax(-1).numpy()
        if not np.isfinite(density).all():
            raise UnsoundError("the model gives no numbers; it is damaged, or its training diverged")
        return density

    def _logits(self, night: Epochs) -> Tensor:
        raise NotImplementedError

    def _in_parts(self, layer: nn.Module, night: Epochs, epochs: NDArray[np.intp]) -> Tensor:
        """A few epochs at a time, so that memory does not grow with the night."""
        device = next(self.parameters()).device
        parts = np.split(epochs, range(_EPOCHS_AT_ONCE, len(epochs), _EPOCHS_AT_ONCE))
        return torch.cat([layer(*(each.to(device) for each in excerpt(night, part))) for part in parts])

    def adapt(self, nights: Sequence[Epochs]) -> None:
        """Take statistics of the training nights, before the first pass."""

    def draw(self, stages: Codes, rng: np.random.Generator) -> NDArray[np.intp]:
        """Which of the examples with these stages make up one pass, in order."""
        return rng.permutation(len(stages))

    def training_loss(self, signals: Tensor, numbers: Tensor, shares: Tensor) -> Tensor:
        """Cross-entropy over the epochs that have a vote. The others' shares are all zeros."""
        return -(shares * self(signals, numbers).log_softmax(-1)).sum() / shares.sum()


class _Spectrogram(nn.Module):
    """Standardised log power, by epoch, channel, frame and frequency."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 129))
        self.register_buffer("std", torch.ones(channels, 129))
        hann = torch.hann_window(256, periodic=False)
        self.register_buffer("taper", hann / hann.sum() / CLIP_UV, persistent=False)

    def log_power(self, signals: Tensor) -> Tensor:
        spectra = torch.fft.rfft(signals.unfold(-1, 256, RATE_HZ) * self.taper)
        return (spectra.real**2 + spectra.imag**2).clamp(min=1e-20).log10()

    def forward(self, signals: Tensor) -> Tensor:
        return (self.log_power(signals) - self.mean[:, None]) / (self.std[:, None] + 1e-15)


class _Attention(nn.Linear):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden)
        self.vector = nn.Parameter(torch.randn(hidden) / hidden**0.5)

    def forward(self, frames: Tensor) -> Tensor:
        weights = (super().forward(frames).tanh() @ self.vector).softmax(-1)
        return (weights[..., None] * frames).sum(-2)


def _gru(inputs: int) -> nn.GRU:
    return nn.GRU(inputs, 25, batch_first=True, bidirectional=True)


class SimpleSleepNet(Stager):
    window = staged = np.arange(-10, 11)
    most_channels, batch_size, learning_rate, patience = 64, 32, 1e-3, 15

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.spectrogram = _Spectrogram(channels)
        self.frequency, self.channel = nn.Linear(129, 30), nn.Linear(channels, channels)
        self.frame_gru, self.attention = _gru(30 * channels), _Attention(50, 25)
        self.index = nn.Linear(6, 5)
        self.gru1, self.skip1 = _gru(55), nn.Linear(55, 50)
        self.gru2, self.skip2 = _gru(50), nn.Linear(50, 50)
        self.classifier, self.dropout = nn.Linear(50, len(STAGES)), nn.Dropout(0.5)

    def encode(self, signals: Tensor, numbers: Tensor) -> Tensor:
        """55 features for each epoch, of its signals and its place in the night."""
        filtered = self.frequency(self.spectrogram(signals))
        frames = self.channel(filtered.movedim(1, -1)).transpose(-1, -2).flatten(2)
        frames = self.dropout(self.frame_gru(self.dropout(frames))[0])
        cycles = [(torch.pi * numbers / length).cos() for length in (10, 30, 60, 90, 120)]
        place = self.index(torch.stack([numbers / 1200, *cycles], -1)).relu()
        return torch.cat([self.attention(frames), place], -1)

    def classify(self, features: Tensor) -> Tensor:
        for gru, skip in ((self.gru1, self.skip1), (self.gru2, self.skip2)):
            features = self.dropout((gru(features)[0] + skip(features)) / 2)
        return self.classifier(features)

    def forward(self, signals: Tensor, numbers: Tensor) -> Tensor:
        features = self.encode(signals.flatten(0, 1), numbers.flatten())
        return self.classify(features.unflatten(0, numbers.shape))

    def _logits(self, night: Epochs) -> Tensor:
        """The mean over the 21 windows that hold an epoch. The makers' sum would be far too sure."""
        size = len(self.window)
        features = self._in_parts(self.encode, night, np.arange(1 - size, len(night) + size - 1))
        windows = self.classify(features.unfold(0, size, 1).mT).log_softmax(-1)
        return torch.stack([windows[at : at + len(night), -1 - at] for at in range(size)]).mean(0)

    def adapt(self, nights: Sequence[Epochs]) -> None:
        moments = torch.zeros(2, self.channels, 129, dtype=torch.float64)
        for night in nights:
            for at in range(0, len(night), _EPOCHS_AT_ONCE):
                power = self.spectrogram.log_power(torch.tensor(night[at : at + _EPOCHS_AT_ONCE])).double()
                moments += torch.stack([power, power**2]).mean(3).sum(1)
        mean, square = moments / sum(map(len, nights))
        self.spectrogram.mean.copy_(mean)
        # Even steady noise varies by more than this, so the floor only guards an empty channel.
        self.spectrogram.std.copy_((square - mean**2).clamp(min=0.25).sqrt())

    def training_loss(self, signals: Tensor, numbers: Tensor, shares: Tensor) -> Tensor:
        """Half of the windows lose a random set of channels, but never all that have a signal."""
        live = signals.any(-1).any(1).cpu()
        luck = torch.rand(live.shape) * live
        kept = (luck >= torch.rand(len(luck), 1) * luck.amax(1, True)) | (torch.rand(len(luck), 1) < 0.5)
        return super().training_loss(signals * kept.to(signals)[:, None, :, None], numbers, shares)


class _Same(nn.Module):
    """TensorFlow's "same" padding, which PyTorch lacks for a stride over 1."""

    def __init__(self, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, samples: Tensor) -> Tensor:
        missing = self.kernel - (samples.shape[-1] % self.stride or self.stride)
        return nn.functional.pad(samples, (missing // 2, missing - missing // 2))


def _convolution(inputs: int, filters: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    layer = nn.Conv1d(inputs, filters, kernel, stride, bias=False)
    return [_Same(kernel, stride), layer, nn.BatchNorm1d(filters), nn.ReLU(inplace=True)]


def _branch(first_kernel: int, stride: int, pool: int, kernel: int) -> nn.Sequential:
    # Zeros can pad a pool, since it follows a ReLU.
    return nn.Sequential(
        *_convolution(1, 64, first_kernel, stride),
        *(_Same(pool, pool), nn.MaxPool1d(pool), nn.Dropout(0.5)),
        *(layer for inputs in (64, 128, 128) for layer in _convolution(inputs, 128, kernel)),
        *(_Same(pool // 2, pool // 2), nn.MaxPool1d(pool // 2), nn.Flatten()),
    )


class DeepSleepNetLite(Stager):
    window, staged = np.arange(-1, 2), np.arange(1)
    most_channels, batch_size, learning_rate, patience = 1, 100, 1e-4, np.inf

    def __init__(self, channels: int = 1) -> None:
        super().__init__(channels)
        self.fine = _branch(RATE_HZ // 2, round(RATE_HZ / 16), pool=8, kernel=8)
        self.coarse = _branch(4 * RATE_HZ, RATE_HZ // 2, pool=4, kernel=6)
        self.classifier, self.dropout = nn.Linear((47 + 23) * 128, len(STAGES)), nn.Dropout(0.5)

    def forward(self, signals: Tensor, _numbers: Tensor) -> Tensor:
        samples = signals.flatten(1)[:, None]
        features = torch.cat([self.fine(samples), self.coarse(samples)], -1)
        return self.classifier(self.dropout(features))[:, None]

    def _logits(self, night: Epochs) -> Tensor:
        return self._in_parts(self, night, np.arange(len(night))[:, None] + self.window)[:, 0]

    def draw(self, stages: Codes, rng: np.random.Generator) -> NDArray[np.intp]:
        """Every stage is repeated up to the size of the largest."""
        groups = [rng.permutation(np.flatnonzero(stages == stage)) for stage in np.unique(stages)]
        return rng.permutation(np.concatenate([np.resize(group, max(map(len, groups))) for group in groups]))

    def training_loss(self, signals: Tensor, numbers: Tensor, shares: Tensor) -> Tensor:
        """Half of the windows change sign, and the two first convolutions are penalised."""
        signs = 2 * torch.randint(2, (len(signals), 1, 1, 1)).to(signals) - 1
        penalty = sum(branch[1].weight.square().sum() for branch in (self.fine, self.coarse))
        return super().training_loss(signals * signs, numbers, shares) + 1e-3 * penalty / 2


NETWORKS = {"simple-sleep-net": SimpleSleepNet, "deep-sleep-net-lite": DeepSleepNetLite}
