"""Speed and coverage measurements. Times are compared as ratios within one run."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
