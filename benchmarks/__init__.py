"""Speed and coverage measurements. Times are compared as ratios within one run, never against a fixed figure."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
