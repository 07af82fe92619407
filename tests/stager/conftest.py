from importlib.util import find_spec

import pytest

from tests.support.needs import require


@pytest.fixture(scope="session")
def torch():
    require(find_spec("torch"), 'PyTorch: pip install ".[eeg]"')
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture
def networks(torch):
    from sleepbounds.stager import networks

    return networks


@pytest.fixture
def model_files(torch):
    from sleepbounds.stager import model_files

    return model_files
