"""Fitting a network to scored recordings, and cross-validating it over people."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import starmap
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from sleepbounds.scorers.agreement import stager_figures
from sleepbounds.scorers.consensus import majority_vote
from sleepbounds.scorers.epochs import NO_VOTE
from sleepbounds.scorers.panel import Panel
from sleepbounds.scorers.training import Target, target_shares
from sleepbounds.scorers.validation import Fold, score_densities, split
from sleepbounds.stager.networks import Stager, excerpt
from sleepbounds.stager.signals import Epochs

_VALIDATION_FOLDS = 5


class Scores(NamedTuple):
    """ECE is pooled over epochs, and the others are means over nights."""

    acs: float
    ece: float
    f1: float | None
    kappa: float | None


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Trainer(NamedTuple):
    network: type[Stager]
    signals: Mapping[str, Epochs]
    """By the id of the night's panel, which has the same epochs."""
    passes: int
    seed: int = 0
    batch_size: int | None = None
    learning_rate: float | None = None
    advance: Callable[[], None] = lambda: None
    """Called after each batch."""

    def cross_validate(self, folds: Sequence[Fold], target: Target) -> Scores:
        densities, panels = [], []
        for training, held_out in folds:
            network = self.fit(training, target)
            for panel in held_out:
                densities.append(network.hypnodensity(self.signals[panel.id]))
                panels.append(replace(panel, stagers={"network": densities[-1].argmax(axis=1)}))
        score, [stager] = score_densities(densities, panels), stager_figures(panels)
        return Scores(score.acs, score.ece, stager.figures.f1, stager.figures.kappa)

    def fit(self, panels: Sequence[Panel], target: Target) -> Stager:
        """Keeps the pass that is most accurate on a fifth of the people, who are set aside for that."""
        training, validation = _set_aside(panels)
        nights = [self.signals[panel.id] for panel in training]
        rng, device = np.random.default_rng(self.seed), best_device()
        torch.manual_seed(rng.integers(2**63))
        torch.backends.cudnn.deterministic = True
        network = self.network(nights[0].shape[1])
        network.adapt(nights)
        rate = self.learning_rate or network.learning_rate
        optimizer = torch.optim.Adam(network.to(device).parameters(), rate)
        margin = network.staged.max()
        shares = [np.pad(target_shares(target, panel.codes), ((margin,), (0,))) for panel in training]
        stages = [majority_vote(panel.codes) for panel in training]
        staged = [(n, at) for n, row in enumerate(stages) for at in np.flatnonzero(row != NO_VOTE)]
        examples, example_stages = np.array(staged), np.array([stages[n][at] for n, at in staged])

        def example(n: int, at: int) -> tuple[torch.Tensor, ...]:
            wanted = torch.tensor(shares[n][at + margin + network.staged])
            return *excerpt(nights[n], at + network.window), wanted

        size = self.batch_size or network.batch_size
        best, best_pass, best_state = -1, 0, {}
        for number in range(self.passes):
            network.train()
            drawn = examples[network.draw(example_stages, rng)]
            for batch in np.split(drawn, range(size, len(drawn), size)):
                columns = zip(*starmap(example, batch), strict=True)
                tensors = (torch.stack(column).float().to(device) for column in columns)
                optimizer.zero_grad()
                network.training_loss(*tensors).backward()
                optimizer.step()
                self.advance()
            if (right := sum(self._epochs_right(network, panel) for panel in validation)) > best:
                best, best_pass, best_state = right, number, deepcopy(network.state_dict())
            if number - best_pass >= network.patience:
                break
        network.load_state_dict(best_state)
        return network

    def _epochs_right(self, network: Stager, panel: Panel) -> int:
        stages = network.hypnodensity(self.signals[panel.id]).argmax(axis=1)
        return int((stages == majority_vote(panel.codes)).sum())


def _set_aside(panels: Sequence[Panel]) -> Fold:
    """A single person must serve for both."""
    people = len({panel.person for panel in panels})
    if people == 1:
        return Fold(list(panels), list(panels))
    return split([replace(panel, source="") for panel in panels], min(people, _VALIDATION_FOLDS))[-1]
