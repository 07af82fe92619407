from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from sleepbounds.cli.scored_signals import read_scored
from sleepbounds.labfiles import Details
from sleepbounds.scorers.consensus import soft_consensus
from sleepbounds.scorers.metrics import cosine_similarity
from sleepbounds.scorers.training import USUAL_TARGETS
from sleepbounds.scorers.validation import Fold, split
from tests.support.eeg import shortened_panels, write_nights
from tests.support.needs import REAL_DATA
from tests.support.panels import made_up_panel, panel


@pytest.fixture
def training(torch):
    from sleepbounds.stager import training

    return training


@pytest.fixture(scope="module")
def six_people(tmp_path_factory):
    """The real panels' votes where they are at hand, and otherwise made-up ones."""
    if (real := REAL_DATA / "panels" / "dodh.jsonl").exists():
        panels = shortened_panels(real, 6, 60)
    else:
        panels = [replace(each, codes=each.codes[:, ::2]) for each in map(made_up_panel, range(6))]
    files = write_nights(tmp_path_factory.mktemp("eeg"), panels)
    return read_scored([Path(each) for each in files], ["C3"], None, Details(), None)


@pytest.mark.parametrize(
    ("name", "passes", "batch_size", "rate"),
    [("simple-sleep-net", 3, 8, 5e-3), ("deep-sleep-net-lite", 5, 16, 5e-4)],
)
def test_both_networks_learn_on_people_they_have_not_seen(
    networks, training, six_people, name, passes, batch_size, rate
):
    panels, signals = six_people
    trainer = training.Trainer(networks.NETWORKS[name], signals, passes, 0, batch_size, rate)
    scores = trainer.cross_validate([Fold(panels[:4], panels[4:])], USUAL_TARGETS["ls-sc"])
    votes = np.concatenate([soft_consensus(each.codes) for each in panels[4:]])
    best_without_signals = cosine_similarity(np.tile(votes.mean(axis=0), (len(votes), 1)), votes)
    assert scores.acs > best_without_signals + 0.08 and scores.kappa > 0.35


def test_no_person_is_on_both_sides_of_a_fold_or_of_its_validation(networks, training):
    people = "aabcbddc"
    panels = [panel(str(n), "xy"[n % 2], person, A="W N2 ?") for n, person in enumerate(people)]
    signals = {each.id: np.full((3, 1, 3000), n + 1, np.float32) for n, each in enumerate(panels)}
    fits = []

    class Spy(networks.SimpleSleepNet):
        def adapt(self, nights):
            fits.append(({people[int(night.max()) - 1] for night in nights}, set()))

        def training_loss(self, signals, *rest):
            fits[-1][0].update(people[int(window.max()) - 1] for window in signals)
            return super().training_loss(signals, *rest)

        def hypnodensity(self, night):
            fits[-1][1].add(people[int(night.max()) - 1])
            return super().hypnodensity(night)

    panels = [replace(each, source="") for each in panels[:7]] + panels[7:]
    training.Trainer(Spy, signals, 1).cross_validate(split(panels, 4), USUAL_TARGETS["hard"])
    assert [(len(trained), len(judged), trained & judged) for trained, judged in fits] == [(2, 2, set())] * 4


def test_the_best_pass_is_kept_and_patience_ends_the_training(torch, networks, training):
    weights = []

    class BestAtThirdPass(networks.SimpleSleepNet):
        patience = 2

        def hypnodensity(self, night):
            weights.append(self.classifier.weight.clone())
            return np.eye(5)[[0 if len(weights) == 3 else 1]]

    trainer = training.Trainer(BestAtThirdPass, {"night": np.ones((1, 1, 3000), np.float32)}, 100)
    network = trainer.fit([panel(A="W")], USUAL_TARGETS["hard"])
    assert [torch.equal(network.classifier.weight, each) for each in weights] == [
        False,
        False,
        True,
        False,
        False,
    ]
