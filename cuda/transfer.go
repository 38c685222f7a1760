package cuda

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/sheaf/sheaf/cuda/internal/driver"
	"github.com/sheaf/sheaf/cuda/internal/plan"
	"github.com/sheaf/sheaf/device"
)

const (
	// slotBytes is large enough to hide the cost of a driver call, and small enough
	// to stay in a core's cache between the two copies.
	slotBytes = 1 << 20
	// copiers is how many cores it takes to keep up with the bus.
	copiers = 8
	// slots lets each copier fill one while another is on the bus.
	slots = 2 * copiers
)

// Copy implements [device.Device].
func (g *gpu) Copy(s device.Stream, dst, src device.Span) error {
	return g.submit(s, func(q *queue) {
		if fresh, ok := dst.Buffer.(*buffer); ok {
			q.use(fresh) // while it can still choose its block, since validation asks for its address
		}
		if q.Fail(device.ValidateCopy(dst, src)); q.err != nil {
			return
		}
		to, toHost := q.locate(dst)
		from, fromHost := q.locate(src)
		switch {
		case q.err != nil || dst.Len == 0:
		case toHost != nil && fromHost != nil:
			copy(toHost, fromHost)
		case toHost != nil:
			q.download(toHost, from)
		case fromHost != nil:
			q.upload(to, fromHost)
		default:
			q.Fail(g.driver.Move(q.handle(), to, from, dst.Len))
		}
	})
}

func (q *queue) download(dst []byte, src driver.Address) {
	g, handle := q.stream.gpu, q.handle()
	if q.Fail(q.stream.refuseInCapture("wait for a copy to the host")); q.err == nil {
		q.Fail(g.inChunks(dst, func(part []byte, at uint64) error { return g.staging.download(handle, part, src+at) }))
	}
}

func (q *queue) upload(dst driver.Address, src []byte) {
	g := q.stream.gpu
	stage := func(on driver.Stream, dst driver.Address) error {
		return g.inChunks(src, func(part []byte, at uint64) error { return g.staging.upload(on, dst+at, part) })
	}
	switch {
	case len(src) <= plan.MaxPut:
		q.planner.Put(dst, src)
	case q.stream.capture == nil:
		q.Fail(stage(q.handle(), dst))
	default: // the slots are soon reused, so the graph gets a copy of its own
		kept := q.temporary(int64(len(src)))
		if kept == nil {
			return
		}
		q.Fail(kept.prefill(func(aside driver.Stream) error { return stage(aside, kept.address) }))
		if from := q.use(kept); q.err == nil {
			q.Fail(g.driver.Move(q.handle(), dst, from, len(src)))
		}
	}
}

// locate returns a span's address on the GPU, or else its bytes on the host.
func (q *queue) locate(s device.Span) (driver.Address, []byte) {
	if host, ok := s.Buffer.(device.HostBuffer); ok {
		return 0, host.Bytes()[s.Offset:][:s.Len]
	}
	return q.use(s.Buffer) + uint64(s.Offset), nil
}

// inChunks passes each slot's worth of host memory to move, with its offset. One
// core cannot copy as fast as the bus, so several share a large transfer.
func (g *gpu) inChunks(host []byte, move func(part []byte, at uint64) error) error {
	chunks := (len(host)-1)/slotBytes + 1
	var next atomic.Int64
	work := func() error {
		for i := int(next.Add(1)) - 1; i < chunks; i = int(next.Add(1)) - 1 {
			rest := host[i*slotBytes:]
			if err := move(rest[:min(len(rest), slotBytes)], uint64(i*slotBytes)); err != nil {
				return err
			}
		}
		return nil
	}
	var errs [copiers]error
	var helpers sync.WaitGroup
	for i := 1; i < min(chunks, copiers); i++ {
		helpers.Go(func() { errs[i] = g.bound(work) })
	}
	errs[0] = work()
	helpers.Wait()
	return cmp.Or(errs[:]...)
}

// A slot is pinned host memory that a transfer passes through.
type slot struct {
	memory []byte       // nil until the first use
	done   driver.Event // follows the last transfer
}

// staging hands out slots, the longest unused first.
type staging struct {
	*card
	free chan slot
}

func newStaging(c *card) staging {
	s := staging{c, make(chan slot, slots)}
	for range slots {
		s.free <- slot{}
	}
	return s
}

// with lends f a slot that no transfer is using.
func (s *staging) with(f func(slot) error) (err error) {
	one := <-s.free
	defer func() { s.free <- one }()
	if one.memory != nil {
		err = s.driver.SyncEvent(one.done)
	} else {
		err = s.withRoom(func() (err error) {
			if one.done == 0 {
				one.done, err = s.driver.NewEvent()
			}
			if err == nil {
				one.memory, err = s.driver.AllocPinned(slotBytes)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return f(one)
}

// upload queues a copy of src, which fits a slot.
func (s *staging) upload(stream driver.Stream, dst driver.Address, src []byte) error {
	return s.with(func(one slot) error {
		staged := one.memory[:copy(one.memory, src)]
		return cmp.Or(s.driver.Upload(stream, dst, staged), s.driver.Record(one.done, stream))
	})
}

// download waits for the stream, and fills dst, which fits a slot.
func (s *staging) download(stream driver.Stream, dst []byte, src driver.Address) error {
	return s.with(func(one slot) error {
		staged := one.memory[:len(dst)]
		err := cmp.Or(s.driver.Download(stream, staged, src), s.driver.Record(one.done, stream), s.driver.SyncEvent(one.done))
		if err == nil {
			copy(dst, staged)
		}
		return err
	})
}

// close frees the slots. No stream may be left.
func (s *staging) close() error {
	var err error
	for range slots {
		one := <-s.free
		if one.memory != nil {
			err = cmp.Or(err, s.driver.FreePinned(one.memory))
		}
		if one.done != 0 {
			err = cmp.Or(err, s.driver.DestroyEvent(one.done))
		}
	}
	return err
}
