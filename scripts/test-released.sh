#!/usr/bin/env bash
# Runs the tests of each release's examples, its example device among them, unchanged
# against this library. Their pinned hashes hold it to the same bits.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
module=$(go -C "$root" list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

releases=(277fbad)

for release in "${releases[@]}"; do
	mkdir "$work/$release"
	cd "$work/$release"
	git -C "$root" archive "$release" examples | tar -x
	find examples -name '*.go' -exec sed -i "s|$module/examples/|example.com/released/examples/|" {} + # their imports of each other
	cp "$root"/go.{mod,sum} .
	go mod edit -module example.com/released -require "$module@v0.0.0" -replace "$module=$root"
	go test ./...
done
