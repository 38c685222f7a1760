#!/usr/bin/env bash
# Runs each fuzz target of the file parsers from its seeds, for FUZZTIME.
set -euo pipefail

targets=$(go test -list '^Fuzz' ./tensorfile/... | awk '/^Fuzz/ { t[n++] = $1 } /^ok/ { for (; n; n--) print $2, t[n-1] }')
[ -n "$targets" ] || { echo "no fuzz targets found" >&2; exit 1; }
while read -r package target; do
	go test -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-20000x}" -fuzzminimizetime 10x "$package"
done <<<"$targets"
