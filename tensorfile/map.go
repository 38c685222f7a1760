package tensorfile

import (
	"math"
	"os"
	"sync/atomic"
)

// Linux lets a process have 65,530 mappings, and Go dies if it cannot make one.
const (
	// smallFile is the largest file that is copied into memory and not mapped.
	smallFile = 16 << 10

	// maxMappings leaves a quarter of the mappings to the rest of the process.
	maxMappings = 48 << 10

	// mappingCost has forgotten files collected once there are a few thousand.
	// Their pages cost nothing, since the system drops them on demand.
	mappingCost = 64 << 10
)

var mappings atomic.Int32

// A mapping is a whole file, mapped for reading.
type mapping struct{ data []byte }

func (m *mapping) Len() int      { return len(m.data) }
func (m *mapping) Bytes() []byte { return m.data }

func (m *mapping) Free() {
	unmapFile(m.data)
	mappings.Add(-1)
}

// mapWhole maps a file, if the system can and the process has a mapping to spare.
func mapWhole(file *os.File, size int64) (region, bool) {
	if mappings.Add(1) <= maxMappings && size <= math.MaxInt {
		if data, err := mapFile(file, int(size)); err == nil {
			return newRegion(&mapping{data}, mappingCost), true
		}
	}
	mappings.Add(-1)
	return region{}, false
}
