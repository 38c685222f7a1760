package driver

import "cmp"

// Guest returns a driver whose calls do not spoil a capture of some other stream.
//
// While any thread captures in CUDA's usual mode, allocations, frees and waits fail on every
// thread, and end that capture. So each is made in the relaxed mode, which exempts the
// calling thread. The caller must be locked to its OS thread.
func Guest(d Driver) Driver { return guest{d} }

type guest struct{ Driver }

func (g guest) relaxed(call func() error) error {
	before, err := g.ExchangeCaptureMode(Relaxed)
	if err != nil {
		return err
	}
	err = call()
	_, restoring := g.ExchangeCaptureMode(before)
	return cmp.Or(err, restoring)
}

func (g guest) Alloc(bytes int) (a Address, err error) {
	err = g.relaxed(func() error { a, err = g.Driver.Alloc(bytes); return err })
	return a, err
}

func (g guest) AllocPinned(bytes int) (memory []byte, err error) {
	err = g.relaxed(func() error { memory, err = g.Driver.AllocPinned(bytes); return err })
	return memory, err
}

func (g guest) Compile(ptx, name string) (f Function, err error) {
	err = g.relaxed(func() error { f, err = g.Driver.Compile(ptx, name); return err })
	return f, err
}

func (g guest) EndCapture(s Stream) (x Executable, err error) {
	err = g.relaxed(func() error { x, err = g.Driver.EndCapture(s); return err })
	return x, err
}

func (g guest) Free(a Address) error {
	return g.relaxed(func() error { return g.Driver.Free(a) })
}

func (g guest) FreePinned(memory []byte) error {
	return g.relaxed(func() error { return g.Driver.FreePinned(memory) })
}

func (g guest) SyncStream(s Stream) error {
	return g.relaxed(func() error { return g.Driver.SyncStream(s) })
}

func (g guest) SyncEvent(e Event) error {
	return g.relaxed(func() error { return g.Driver.SyncEvent(e) })
}

func (g guest) DestroyExecutable(x Executable) error {
	return g.relaxed(func() error { return g.Driver.DestroyExecutable(x) })
}
