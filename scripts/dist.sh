#!/usr/bin/env bash
# Builds the command's archives and their checksums into dist/.
# They are built without cgo, so they have CUDA but not the NPU.
set -euo pipefail

version=${1:?usage: dist.sh VERSION}
rm -rf dist
mkdir dist

for target in linux/amd64 linux/arm64 darwin/arm64 windows/amd64; do
	name=sheaf-$version-${target/\//-}
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -o "dist/$name/" \
		-ldflags "-s -w -X github.com/sheaf/sheaf/internal/version.release=$version" ./cmd/sheaf
	cp -R README.md docs "dist/$name/"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/${name:?}"
done

cd dist
sha256sum -- *.tar.gz | tee SHA256SUMS
