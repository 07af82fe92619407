"""Print each run-time requirement, extras included, pinned to its lower bound. The large `eeg` is left out.

A resolver's "lowest" mode would quietly take a later version where a bound cannot be met. A pin fails.
"""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = project["dependencies"] + [
    each for name in extras if name not in ("test", "lint", "eeg") for each in extras[name]
]
for requirement in requirements:
    if ">=" not in requirement.partition(";")[0]:
        raise SystemExit(f"{requirement} has no lower bound")
    print(requirement.replace(">=", "==", 1))
