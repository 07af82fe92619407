"""Time and memory of `audit verify` and `audit report`. Usage: python -m benchmarks.audit [SIZE...]"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.archive import fill
from sleepbounds.app import Service, ServiceSettings
from sleepbounds.migrations import upgrade
from sleepbounds.settings import PREFIX, variable

COMMANDS = {"verify": ["verify"], "report": ["report", "--format", "csv", "--output", os.devnull]}


def measure(data_dir: str, arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak MiB of one command, start-up included."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    command = [sys.executable, "-m", "sleepbounds.cli", "audit", *arguments]
    process = os.posix_spawn(sys.executable, command, environment | {variable("data_dir"): data_dir})
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(f"audit {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def build(data_dir: str, size: int) -> None:
    with closing(Service.open(ServiceSettings(data_dir=Path(data_dir)))) as service:
        upgrade(service.database)
        fill(service, size)


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as data_dir:
        for size in sorted(sizes):
            # In a process of its own, since a command's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as builder:
                builder.submit(build, data_dir, size).result()
            for name, arguments in COMMANDS.items():
                cpu_s, peak_mib = measure(data_dir, arguments)
                print(
                    f"{name} of {size:>7,} analyses: {cpu_s:6.1f} s of CPU, {peak_mib:4.0f} MiB", flush=True
                )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [0, 10_000, 100_000])
