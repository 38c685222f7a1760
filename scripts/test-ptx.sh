#!/usr/bin/env bash
# Assembles the embedded PTX for each generation of GPU, as a driver would at a kernel's first use.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for file in cuda/internal/kernels/ptx/*.ptx.gz; do
	ptx=$work/$(basename "$file" .gz)
	gzip -dc "$file" >"$ptx"
	for target in sm_75 sm_80 sm_86 sm_90 sm_120; do
		echo "--gpu-name $target --output-file $ptx.$target $ptx"
	done
done | xargs -L 1 -P "$(getconf _NPROCESSORS_ONLN)" ptxas
