#!/usr/bin/env bash
# Runs each benchmark that matches a regular expression in a process of its own, and keeps its report in bin/bench/. A run that is
# lost then loses one report.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

mkdir -p bin/bench
past=() ran=0
for package in bench e2e; do
  go test -vet=off -c -o "bin/bench/$package.test" "./$package" || exit
  for name in $(cd "$package" && "../bin/bench/$package.test" -test.list '^Benchmark' | grep -E -- "$1"); do
    ran=1
    (cd "$package" && "../bin/bench/$package.test" -test.run '^$' -test.bench "^$name\$" -test.benchtime 1x -test.timeout 1h) 2>&1 |
      tee "bin/bench/$name.txt" || past+=("$name")
  done
done
[ $ran = 1 ] || { echo "No benchmark's name matches $1. They are the functions named Benchmark in bench/ and e2e/." >&2; exit 1; }
[ ${#past[@]} -eq 0 ] || { echo "These failed, or are past a bound: ${past[*]}" >&2; exit 1; }
