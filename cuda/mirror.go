package cuda

import (
	"slices"
	"sync"

	"github.com/sheaf/sheaf/cuda/internal/driver"
)

// mirrors are pieces of pinned host memory, into each of which a stream's status is copied. They are
// kept for the life of the process, because pinning is slow and unpinning waits for the GPU.
type mirrors struct {
	mu   sync.Mutex
	idle [][]byte
}

func (m *mirrors) get(d driver.Driver) ([]byte, error) {
	const perAllocation = 64
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idle) == 0 {
		memory, err := d.AllocPinned(perAllocation * statusBytes)
		if err != nil {
			return nil, err
		}
		m.idle = slices.Collect(slices.Chunk(memory, statusBytes))
	}
	last := len(m.idle) - 1
	mirror := m.idle[last]
	m.idle = m.idle[:last]
	return mirror, nil
}

func (m *mirrors) put(mirror []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = append(m.idle, mirror)
}
