// Package atexit holds what the command must do before it exits. Go runs no exit
// handlers, so C libraries that rely on theirs have to be shut down by hand.
package atexit

import (
	"errors"
	"sync"
)

var (
	mu       sync.Mutex
	handlers []func() error
)

// Add has the next Run call f.
func Add(f func() error) {
	mu.Lock()
	defer mu.Unlock()
	handlers = append(handlers, f)
}

// Run calls each function that has been added, once, and returns their errors.
func Run() error {
	mu.Lock()
	defer mu.Unlock()
	var errs []error
	for _, f := range handlers {
		errs = append(errs, f())
	}
	handlers = nil
	return errors.Join(errs...)
}
