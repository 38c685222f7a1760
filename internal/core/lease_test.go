package core

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type countedBuffer struct{ frees atomic.Int32 }

func (*countedBuffer) Len() int      { return 0 }
func (*countedBuffer) Bytes() []byte { return nil }
func (b *countedBuffer) Free()       { b.frees.Add(1) }

// Collectable is no part of the contract, so it must change nothing.
func (*countedBuffer) Collectable() bool { return true }

func TestOnlyCloseEndsAKeptLease(t *testing.T) {
	var kept, forgotten countedBuffer
	lease := NewMapping(&kept, 1)
	lease.Keep()
	handle := weak.Make(lease)
	NewMapping(&forgotten, 1)
	require.Eventually(t, func() bool {
		runtime.GC()
		return forgotten.frees.Load() == 1
	}, time.Minute, time.Millisecond)
	require.NotNil(t, handle.Value())
	assert.Zero(t, kept.frees.Load())

	handle.Value().Close()
	runtime.GC()
	assert.Nil(t, handle.Value())
	assert.EqualValues(t, 1, kept.frees.Load())
}
