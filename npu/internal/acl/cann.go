//go:build cann && cgo && linux && (amd64 || arm64)

package acl

// #cgo CPPFLAGS: -I/usr/local/Ascend/cann/include -I/usr/local/Ascend/ascend-toolkit/latest/include
import "C"
