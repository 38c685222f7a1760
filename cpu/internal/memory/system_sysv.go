//go:build aix || solaris

package memory

func adviseHuge([]byte) {}

func total() int64 { return 0 }
