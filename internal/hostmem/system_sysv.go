//go:build aix || solaris

package hostmem

func adviseHuge([]byte) {}

func total() int64 { return 0 }
