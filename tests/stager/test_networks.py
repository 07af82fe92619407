import numpy as np
import pytest

from sleepbounds.stager.signals import read_signals
from tests.support.eeg import MAKERS, MAKERS_CHANNELS, makers_files


def test_the_published_sizes(networks):
    sizes = [
        sum(p.numel() for p in n.parameters())
        for n in (networks.DeepSleepNetLite(), networks.SimpleSleepNet(12))
    ]
    assert sizes == [648_837, 92_896]


@makers_files
def test_each_step_gives_what_the_makers_code_gives(torch, networks, model_files):
    expected = np.load(MAKERS / "expected.npz")
    network = model_files.load_model(MAKERS / "simple-sleep-net-dodo.npz").eval()
    night = read_signals(MAKERS / "recording.edf", MAKERS_CHANNELS.split(",")).microvolts
    assert night[35] == pytest.approx(expected["signals"].clip(-500, 500), abs=1e-3)
    with torch.no_grad():
        features = network.encode(*networks.excerpt(night, np.arange(-1, 51))).numpy()
        window = network(*networks.excerpt(night, 35 + network.window[None]))[0].log_softmax(-1).numpy()
    # Rounding to float32 can move a feature by 0.004, on either side.
    assert features[1:-1] == pytest.approx(expected["features"], abs=0.008)
    assert features[[0, -1]] == pytest.approx(expected["padding_features"], abs=0.008)
    assert window == pytest.approx(expected["window_log_probabilities"], abs=0.008)
    assert network.hypnodensity(night) == pytest.approx(expected["probabilities_mean"], abs=0.001)


@pytest.mark.parametrize("epochs", [1, 35])
@pytest.mark.parametrize("name", ["simple-sleep-net", "deep-sleep-net-lite"])
def test_an_epochs_probabilities_are_the_mean_over_the_windows_that_stage_it(torch, networks, name, epochs):
    network = networks.NETWORKS[name](1).eval()
    night = np.random.default_rng(0).normal(0, 30, (epochs, 1, 3000)).astype(np.float32)
    with torch.no_grad():
        windows = network(*networks.excerpt(night, epochs - 1 - network.staged[:, None] + network.window))
    expected = windows.log_softmax(-1).diagonal().mean(-1).softmax(-1).numpy()
    assert network.hypnodensity(night)[-1] == pytest.approx(expected, abs=1e-5)


def test_oversampling_keeps_every_example_and_evens_the_stages(networks):
    stages = np.repeat([0, 2, 4], [3, 10, 1])
    drawn = networks.DeepSleepNetLite().draw(stages, np.random.default_rng(0))
    assert np.bincount(stages[drawn]).tolist() == [10, 0, 10, 0, 10] and len(set(drawn)) == 14


def test_half_the_windows_may_lose_channels_but_none_loses_all(torch, networks):
    network, seen = networks.SimpleSleepNet(4), []
    network.forward = lambda signals, _: seen.append(signals) or torch.zeros(2000, 1, 5)
    signals = torch.ones(2000, 1, 4, 1) * torch.tensor([1, 1, 1, 0])[:, None]
    torch.manual_seed(0)
    network.training_loss(signals, None, torch.ones(2000, 1, 5))
    kept = seen[0].sum((1, 2, 3))
    assert kept.min() == 1 and 0.5 < (kept == 3).float().mean() < 0.75
