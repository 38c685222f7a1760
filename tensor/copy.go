package tensor

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
)

var scopes = sync.Pool{New: func() any { return new(core.Scope) }}

// begin starts a call on s. The scope needs end even beside an error.
func begin(s device.Stream) (*core.Scope, error) {
	sc := scopes.Get().(*core.Scope)
	return sc, sc.Begin(s)
}

func end(sc *core.Scope) {
	sc.End()
	scopes.Put(sc)
}

// Copy refills dst from src, which has its dtype and shape. One of them is on the
// device of s; the other is there too, or in host memory. Copy is done with host
// operands when it returns, so a download waits for s and reports its failures.
//
// Like the ops that move data, it keeps every byte. Only [Values] turns a file's
// bool of 255 into a valid Go bool.
func Copy(s device.Stream, dst, src *Tensor) error {
	sc, err := begin(s)
	defer end(sc)
	if err == nil {
		err = refill(sc, s, dst.core(), src.core())
	}
	if err != nil {
		return fmt.Errorf("tensor.Copy: %w", err)
	}
	return nil
}

func refill(sc *core.Scope, s device.Stream, dst, src *core.Tensor) error {
	if err := sc.Pin(dst); err != nil {
		return fmt.Errorf("dst: %w", err)
	}
	if err := sc.Pin(src); err != nil {
		return fmt.Errorf("src: %w", err)
	}
	if err := dst.CheckWritable(); err != nil {
		return fmt.Errorf("dst: %w", err)
	}
	to, from := dst.View(), src.View()
	switch {
	case to.DType != from.DType || !slices.Equal(to.Shape(), from.Shape()):
		return fmt.Errorf("dst is %v, but src is %v", export(dst), export(src))
	case sc.Reaches(dst) && !sc.Reaches(src) && src.Owner() == nil:
		return upload(sc, to, from)
	case sc.Reaches(src) && !sc.Reaches(dst) && dst.Owner() == nil:
		if err := download(sc, to, from); err != nil {
			return err
		}
		return s.Sync()
	}
	if err := sc.Use(dst); err != nil {
		return fmt.Errorf("dst: %w", err)
	}
	if err := sc.Use(src); err != nil {
		return fmt.Errorf("src: %w", err)
	}
	switch {
	case core.Same(dst, src):
		return sc.Idle(to)
	case core.MayOverlap(dst, src):
		return errors.New("dst overlaps src")
	}
	return sc.Move(to, from, nil)
}

func upload(sc *core.Scope, dst, src *core.View) error {
	host, err := begin(cpu.Stream())
	defer end(host)
	if err != nil {
		return err
	}
	return transfer(sc, side{sc, dst}, side{host, src})
}

func download(sc *core.Scope, dst, src *core.View) error {
	host, err := begin(cpu.Stream())
	defer end(host)
	if err != nil {
		return err
	}
	return transfer(sc, side{host, dst}, side{sc, src})
}

// A side is one end of a transfer, with the scope that can rearrange it.
type side struct {
	scope *core.Scope
	view  *core.View
}

// transfer copies between host and device. Only dense bytes travel, so each side
// packs or unpacks its own view.
func transfer(link *core.Scope, dst, src side) error {
	from, err := src.staging()
	if err != nil {
		return err
	}
	to, err := dst.staging()
	if err != nil {
		return err
	}
	if from != src.view {
		if err := src.scope.Move(from, src.view, nil); err != nil {
			return err
		}
	}
	if err := link.Transfer(to, from); err != nil || to == dst.view {
		return err
	}
	return dst.scope.Move(dst.view, to, nil)
}

// staging returns the view if it is dense, and else dense room for it.
func (s side) staging() (*core.View, error) {
	if s.view.IsDense() {
		return s.view, nil
	}
	room, err := s.scope.Temp(s.view.DType, s.view.Shape())
	return &room, err
}

// To returns a dense copy of t on the device of s, wherever t is. Work that writes
// t on another stream must have been waited for.
func (t *Tensor) To(s device.Stream) (*Tensor, error) {
	src := t.core()
	if err := src.Check(); err != nil {
		return result("To", nil, err)
	}
	dst, err := create(s, t.DType(), src.View().Shape(), func(sc *core.Scope, dst *core.Tensor) error {
		if sc.Reaches(src) || src.Owner() == nil {
			return refill(sc, s, dst, src)
		}
		return fetch(sc, s, dst, src)
	})
	return result("To", dst, err)
}

// fetch refills dst from another device, by way of host memory.
func fetch(sc *core.Scope, s device.Stream, dst, src *core.Tensor) error {
	theirs, err := src.Owner().Stream()
	if err != nil {
		return err
	}
	defer theirs.Close() // its only work is a download, which reports for itself
	pull := func(_ *core.Scope, host *core.Tensor) error {
		return Copy(theirs, export(host), export(src))
	}
	if dst.Owner() == nil {
		if err := sc.Idle(dst.View()); err != nil {
			return err
		}
		return pull(sc, dst)
	}
	host, err := create(cpu.Stream(), src.View().DType, src.View().Shape(), pull)
	defer host.Free()
	if err != nil {
		return err
	}
	return refill(sc, s, dst, host)
}
