//go:build !unix

package suite

// mapPages returns n zero bytes. This system cannot put pages that fault around them.
func mapPages(n int) (pages []byte, release func() error, err error) {
	return make([]byte, n), func() error { return nil }, nil
}
