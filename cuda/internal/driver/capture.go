//go:build linux && !android && (amd64 || arm64)

package driver

import (
	"cmp"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

func (l *library) ExchangeCaptureMode(mode CaptureMode) (CaptureMode, error) {
	err := call(l.exchangeMode, uintptr(unsafe.Pointer(&mode)))
	return mode, err
}

func (l *library) BeginCapture(s Stream) error {
	return call(l.beginCapture, uintptr(s), uintptr(Relaxed))
}

func (l *library) EndCapture(s Stream) (Executable, error) {
	var graph uintptr
	if err := call(l.endCapture, uintptr(s), uintptr(unsafe.Pointer(&graph))); err != nil {
		return 0, err
	}
	x, err := fetch[Executable](l.instantiate, graph, 0)
	return x, cmp.Or(err, call(l.destroyGraph, graph))
}

func (l *library) CaptureOf(s Stream) (Capture, error) {
	const active, invalidated = 1, 2
	f := frames.Get().(*frame)
	defer frames.Put(f)
	err := f.call(l.captureInfo, uintptr(s), uintptr(unsafe.Pointer(&f.status)),
		uintptr(unsafe.Pointer(&f.capture.ID)), uintptr(unsafe.Pointer(&f.capture.Graph)), 0, 0)
	switch {
	case err == nil && f.status == active:
		return f.capture, nil
	case err == nil && f.status == invalidated:
		return Capture{}, CaptureInvalidated
	}
	return Capture{}, err
}

func (l *library) LaunchGraph(s Stream, x Executable) error {
	return callWithHandles(l.launchGraph, uintptr(x), uintptr(s))
}

func (l *library) DestroyExecutable(x Executable) error { return call(l.destroyExecutable, uintptr(x)) }

// A process can make only so many callbacks, so one serves every graph, by a key.
var (
	afterGraphs sync.Map // from a key to a func()
	lastKey     atomic.Uintptr
	destructor  = sync.OnceValue(func() uintptr {
		return purego.NewCallback(func(key uintptr) {
			if f, ok := afterGraphs.LoadAndDelete(key); ok {
				go f.(func())() // the driver's thread may neither block nor call CUDA
			}
		})
	})
)

func (l *library) AfterGraph(g Graph, f func()) error {
	const noDestructorSync, moveReference = 1, 1
	key := lastKey.Add(1)
	afterGraphs.Store(key, f)
	var object uintptr
	err := call(l.newUserObject, uintptr(unsafe.Pointer(&object)), key, destructor(), 1, noDestructorSync)
	if err == nil {
		err = call(l.retainUserObject, uintptr(g), object, 1, moveReference)
	}
	if err != nil {
		afterGraphs.Delete(key)
	}
	return err
}
