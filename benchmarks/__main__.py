"""What `make bench` runs. Usage: python -m benchmarks [BUNDLE.json...]"""

import sys

from benchmarks import analysis, service, start

for benchmark in (analysis, service, start):
    benchmark.main(sys.argv[1:])
