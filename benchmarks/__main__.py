"""What `make bench` runs. Usage: python -m benchmarks [BUNDLE.json...]"""

import sys

from benchmarks import analysis

analysis.main(sys.argv[1:])
