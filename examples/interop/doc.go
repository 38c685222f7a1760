// Package interop holds the code of docs/interop.md, so that tests can run it. It is
// a module of its own, so that Sheaf does not require the libraries that it shows.
package interop
