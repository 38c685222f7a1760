#!/usr/bin/env bash
# Installs the last commit from outside the checkout, as a user would: first from a
# git URL, then from the module zip that Go made of it. Then it builds the README's
# program for other systems, and compares the instruction sets under emulation.
set -euo pipefail

module=github.com/sheaf/sheaf
version=v0.0.1 # a tag in a throwaway clone
checkout=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git init -q --bare "$work/sheaf.git"
git -C "$work/sheaf.git" fetch -q --update-shallow "$checkout" "HEAD:refs/tags/$version"
dependencies=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export CGO_ENABLED=0 GOFLAGS='-modcacherw -trimpath' GONOSUMDB=$module

expect() { # WHAT GOT WANT
	[ -n "$2" ] && [ "$2" = "$3" ] || { echo "$1: got '$2', want '$3'" >&2; exit 1; }
	echo "ok  $1"
}

# install_from NAME runs the README's program and installs the command, in $work/NAME.
install_from() {
	export GOMODCACHE=$work/$1/modules GOBIN=$work/$1/bin
	mkdir -p "$work/$1/program"
	cd "$work/$1/program"
	awk '/^```$/ { inside = 0 } inside; /^```go$/ { inside = 1 }' "$checkout/README.md" >main.go
	go mod init example.com/program
	go get "$module/ops@$version"
	go build -o program .
	expect "the README's program, from $1" "$(./program)" "$(sed -n 's|.*// Output: ||p' main.go)"
	go install "$module/cmd/sheaf@$version"
	expect "sheaf version, from $1" "$("$GOBIN/sheaf" version | grep -oF "$version")" "$version"
	"$GOBIN/sheaf" check --short >check.log 2>&1 || { cat check.log; exit 1; }
}

GOPROXY=$dependencies GONOPROXY=$module GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0=url.file://$work/sheaf.git.insteadOf GIT_CONFIG_VALUE_0=https://$module install_from git
export GOPROXY=file://$work/git/modules/cache/download,$dependencies
install_from zip

expect "the program is static" "$(readelf -d program | grep -o 'no dynamic section')" "no dynamic section"
go list -deps "$module/tensorfile" >/dev/null # the rest of the library needs no further go get
for target in linux/arm64 darwin/arm64 windows/amd64 linux/386 linux/riscv64 wasip1/wasm; do
	GOOS=${target%/*} GOARCH=${target#*/} go build . "$module/tensorfile"
	echo "ok  the program builds for $target"
done

digest() { "$@" --short --complete | tail -n 1; }
GOBIN='' GOPATH=$work/cross GOARCH=arm64 go install "$module/cmd/sheaf@$version"
native=$(digest "$GOBIN/sheaf" check --device cpu)
without_avx2=$(digest qemu-x86_64 -cpu Nehalem "$GOBIN/sheaf" check --device cpu)
neon=$(QEMU_LD_PREFIX=/usr/aarch64-linux-gnu digest qemu-aarch64 -cpu max "$work/cross/bin/linux_arm64/sheaf" check --device cpu:neon)
expect "an x86 without AVX2 has the same digest" "$without_avx2" "$native"
expect "NEON has the same digest" "$neon" "$native"
