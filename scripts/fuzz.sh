#!/bin/sh
# Runs each fuzz target for FUZZTIME (default 1m), and goes on after a finding. Arguments go to go test.
# Go keeps a failing input under the package's testdata/fuzz, where every later go test runs it.
set -eu
cd "$(dirname "$0")/.."

targets=$(grep -rEo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' internal | sed 's|/[^/]*:func |:|' | sort)
failed=
for target in $targets; do
	echo "== $target"
	# By default, Go may spend a whole minute on shortening one input.
	go test "./${target%:*}" -run '^$' -fuzz "^${target#*:}\$" -fuzztime "${FUZZTIME:-1m}" -fuzzminimizetime 100x "$@" ||
		failed="$failed $target"
done
if [ -z "$targets" ] || [ -n "$failed" ]; then
	echo "Failed:${failed:- no fuzz target was found}" >&2
	exit 1
fi
