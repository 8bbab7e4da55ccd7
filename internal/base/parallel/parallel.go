// Package parallel spreads independent pieces of work over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxWorkers also limits memory use, since each piece of work may hold a whole asset.
const maxWorkers = 8

// Each calls do in parallel for every number from 0 to n-1, and waits for all the calls.
func Each(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var wg sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0), maxWorkers) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}

// Map calls do in parallel for every item of list, and returns the results in order.
func Map[In, Out any](list []In, do func(In) Out) []Out {
	out := make([]Out, len(list))
	Each(len(list), func(i int) { out[i] = do(list[i]) })
	return out
}
