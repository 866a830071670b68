#!/usr/bin/env bash
# Runs every fuzz target, or those whose package or name matches a pattern, each for TIME.
#
#   [TIME=10m] [JOBS=n] fuzz.sh [PATTERN]
#
# JOBS targets run at once, by default one for each processor. Go keeps an input that fails in the
# package's testdata, where go test then runs it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fuzz() {
	local output status=0
	output=$(go test "./$1" -run '^$' -fuzz "^$2\$" -fuzztime "${TIME:-10m}" -parallel 1 2>&1) || status=$?
	if ((status == 0)); then
		echo "$1 $2: $(grep -o 'execs: [0-9]*' <<<"$output" | tail -n 1)"
	else
		echo "$1 $2: $output"
	fi
	return "$status"
}
export -f fuzz

git grep -o '^func Fuzz\w*' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | grep -E "${1:-.}" |
	xargs -P "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" -L 1 bash -c 'fuzz "$@"' fuzz
