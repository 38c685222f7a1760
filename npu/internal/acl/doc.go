// Package acl binds AscendCL, the C interface of Huawei's CANN toolkit, whose
// libraries it loads at run time. Every call may be made from any goroutine.
//
// CANN has two interfaces to its operators, aclnn and the older aclop. Both lie
// behind Stream.Launch, and only their own files know their names and arguments.
//
// The package is empty without cgo, and off Linux on amd64 or arm64. With the
// tag cann it compiles only if its declarations agree with the vendor's headers.
package acl
