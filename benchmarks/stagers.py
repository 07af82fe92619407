"""The three targets on simulated EEG that follows a panel's votes. It says nothing about real EEG.

Usage: python -m benchmarks.stagers PANELS.jsonl
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sleepbounds import cli
from tests.support.eeg import shortened_panels, write_nights

NIGHTS, EPOCHS = 12, 120
SETTINGS = {
    "simple-sleep-net": "--passes 5 --batch-size 16 --learning-rate 0.003",
    "deep-sleep-net-lite": "--passes 3 --batch-size 16 --learning-rate 0.0005",
}


def main(path: str) -> None:
    with TemporaryDirectory() as folder:
        files = write_nights(Path(folder), shortened_panels(Path(path), NIGHTS, EPOCHS))
        for network, settings in SETTINGS.items():
            started, options = time.process_time(), f"--network {network} --channels C3 --folds 2 {settings}"
            cli.main(["stager", "train", *files, *options.split()], standalone_mode=False)
            print(f"{network}, simulated EEG: {time.process_time() - started:.0f} s of CPU\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
