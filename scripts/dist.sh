#!/usr/bin/env bash
# Builds the command's archives and their checksums into dist/.
# Those named -npu are built with cgo, and so have the NPU. The others need no particular C library.
set -euo pipefail

version=${1:?usage: dist.sh VERSION}
rm -rf dist
mkdir dist

# archive takes a target, a suffix for the name, and settings for the build.
archive() {
	local name=sheaf-$version-${1/\//-}$2
	env GOOS="${1%/*}" GOARCH="${1#*/}" "${@:3}" go build -trimpath -o "dist/$name/" \
		-ldflags "-s -w -X github.com/sheaf/sheaf/internal/version.release=$version" ./cmd/sheaf
	cp -R README.md docs "dist/$name/"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/${name:?}"
}

for target in linux/amd64 linux/arm64 darwin/arm64 windows/amd64; do
	archive "$target" '' CGO_ENABLED=0
done
archive linux/amd64 -npu CGO_ENABLED=1 CC="${CC_AMD64:-x86_64-linux-gnu-gcc}"
archive linux/arm64 -npu CGO_ENABLED=1 CC="${CC_ARM64:-aarch64-linux-gnu-gcc}"

cd dist
sha256sum -- *.tar.gz | tee SHA256SUMS
