"""python tests/benchmarks/run.py [CASE…] prints a table of figures, and exits 1 if one misses its target."""

import argparse
import sys
import tempfile
from pathlib import Path

from cases import CASES
from harness import ENVIRONMENTS, HERE, Bench

sys.path.append(str(HERE.parent))  # For the tests' PostgreSQL server.


def main():
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=cases)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    ENVIRONMENTS.mkdir(exist_ok=True)
    print("| Work | Figure | Target | Behind it |\n|---|---|---|---|")
    all_met = True
    for name in arguments.cases or cases:
        # Not under /tmp, which is often in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=ENVIRONMENTS) as folder:
            for figure in cases[name](Bench(Path(folder), arguments.rounds)):
                print(figure, flush=True)
                all_met &= figure.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
