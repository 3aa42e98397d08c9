"""Measure how much faster featgen is on several threads than on one, however the rows are stored.

The ratio compares wall times, so the machine must be otherwise idle.
"""

import argparse
from pathlib import Path
from statistics import median

from memory import CASES, SCALES, measure, prepared
from workloads import DEFAULT_CACHE

LAYOUTS = ("wide", "one-row-group", "small-files")
MEMORY = 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--featgen", metavar="PATH", required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    args = parser.parse_args()
    print(f"| Case | Seconds, 1 thread | Seconds, {args.threads} threads | Ratio |")
    print("|---|---|---|---|")
    for name in LAYOUTS:
        job = (args.featgen, prepared(name, SCALES[-1], args.cache), CASES[name].output)
        runs = [[measure(*job, threads, MEMORY)["seconds"] for threads in (1, args.threads)] for _ in range(args.runs)]
        one, several = map(median, zip(*runs, strict=True))
        print(f"| `{name}` | {one:.2f} | {several:.2f} | {one / several:.2f} |", flush=True)


if __name__ == "__main__":
    main()
