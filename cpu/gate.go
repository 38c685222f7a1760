package cpu

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// A gate lets Close wait for the calls that are running. Callers are counted in
// several lanes, so that small calls on different cores share no cache line.
type gate struct {
	permanent bool // it never shuts, so nobody need be counted
	closed    atomic.Bool
	lanes     [1 << laneBits]lane
}

// laneBits gives enough lanes that few of a large machine's cores collide.
const laneBits = 6

type lane struct {
	_  cpu.CacheLinePad
	mu sync.RWMutex
}

// enter admits a call, which must leave the returned lane when it is done.
func (g *gate) enter() (*lane, error) {
	if g.permanent {
		return nil, nil
	}
	l := &g.lanes[goroutineHash()>>(32-laneBits)]
	l.mu.RLock()
	if g.closed.Load() {
		l.mu.RUnlock()
		return nil, errDeviceClosed
	}
	return l, nil
}

func (l *lane) leave() {
	if l != nil {
		l.mu.RUnlock()
	}
}

// shut turns new calls away and waits for the running ones.
func (g *gate) shut() {
	for i := range g.lanes {
		l := &g.lanes[i]
		l.mu.Lock()
		g.closed.Store(true)
		l.mu.Unlock()
	}
}

// goroutineHash tells goroutines apart by where their stacks lie.
// Its high bits are the well-mixed ones.
func goroutineHash() uint32 {
	const (
		stackBits   = 11         // the smallest stack has 2 KiB
		goldenRatio = 0x9E3779B9 // Fibonacci hashing
	)
	var local byte
	return uint32(uintptr(unsafe.Pointer(&local))>>stackBits) * goldenRatio
}
