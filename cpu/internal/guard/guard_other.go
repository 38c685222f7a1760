//go:build !unix

package guard

import "testing"

func protect(_ testing.TB, n, _ int) Region { return make(Region, n) }
