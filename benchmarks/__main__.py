"""What `make bench` runs. Usage: python -m benchmarks [FILE...]"""

import sys

from benchmarks import speed, start

if __name__ == "__main__":
    for benchmark in (speed, start):
        benchmark.main(sys.argv[1:])
