package parallel

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func TestRelayKeepsTheOrder(t *testing.T) {
	for _, runners := range []int{1, 2, 9} {
		for _, turns := range []int{0, 1, 300} {
			var r Relay
			var all sync.WaitGroup
			ran := []int{}
			for range runners {
				all.Go(func() { r.Join(turns, func(int) {}, func(turn int) { ran = append(ran, turn) }) })
			}
			all.Wait()
			assert.Equal(t, upTo(turns), ran, "%d runners", runners)
		}
	}
}

// The others give up waiting during a turn that is so slow.
func TestRelayRunsOneTurnAtATime(t *testing.T) {
	var r Relay
	var all sync.WaitGroup
	var running atomic.Int32
	for range 3 {
		all.Go(func() {
			r.Join(10, func(int) {}, func(int) {
				assert.EqualValues(t, 1, running.Add(1))
				time.Sleep(20 * linger)
				running.Add(-1)
			})
		})
	}
	all.Wait()
}

func TestRelayOvertakesALateRunner(t *testing.T) {
	const turns = 5
	var r Relay
	var late sync.WaitGroup
	var ran []int
	run := func(turn int) { ran = append(ran, turn) }
	claimed, finished := make(chan bool), make(chan bool)
	late.Go(func() { r.Join(turns, func(int) { close(claimed); <-finished }, run) })
	<-claimed
	r.Join(turns, func(int) {}, run)
	assert.Equal(t, upTo(turns), ran)
	close(finished)
	late.Wait()
	assert.Equal(t, upTo(turns), ran)
}
