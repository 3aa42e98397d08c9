#!/bin/sh
# What looking into features costs: `debug` on the quick start, the share of a run that goes on the
# report's counts, and a run with an HTML report. It needs hyperfine and perf.
#
#   benches/inspect.sh target/release/featgen fg.json input.parquet
set -eu
featgen=$1 config=$2 input=$3
fixtures=$(dirname "$0")/../fixtures
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

hyperfine -N --warmup 3 "$featgen debug --config $fixtures/fg.json --input $fixtures/clicks.csv"

run="$featgen run --config $config --input $input --output $scratch/out.parquet --threads 1"
hyperfine -N --warmup 1 --runs 3 "$run" "$run --report $scratch/report.html"

# The marks are set while defaults are filled in, so settling is counted whole, as an upper bound.
perf record -q -F 5000 -e cpu-clock -o "$scratch/perf.data" $run 2>/dev/null
perf report -q -i "$scratch/perf.data" --sort symbol |
    awk '/column::marks/ { sums += $1 } /finish::settle/ { settling += $1 }
        END { printf "summing the counts: %.2f%%; with all of settling: %.2f%%\n", sums, sums + settling }'
