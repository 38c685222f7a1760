#!/usr/bin/env bash
# Runs the CUDA binding, plans and kernel sources on the stand-in, which must be built.
set -euo pipefail
export LD_LIBRARY_PATH=$PWD/build/standin/lib64 SHEAF_REQUIRE_GPU=1

# The quick tier below covers the conformance suite.
go test -count=1 -short -skip Conformance ./cuda
go test -count=1 -short -race -skip 'Conformance|Kernels' ./cuda
for card in T4 A10 A100; do
	echo "As the $card:"
	SHEAF_STANDIN_CARD=$card go test -count=1 -run 'KernelsMatchCPU/^card$|PlansFollowTheCard' ./cuda
done

digest() {
	go run ./cmd/sheaf check --everything --device "$1" >"build/check-$1.txt" || { cat "build/check-$1.txt" >&2; exit 1; }
	grep '^digest ' "build/check-$1.txt"
}
want=$(digest cpu)
got=$(digest cuda)
printf 'cpu:  %s\ncuda: %s\n' "$want" "$got"
[ "$got" = "$want" ]
