// Package parallel spreads independent pieces of work over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// most bounds memory too, since a piece may hold a whole asset.
const most = 8

// Each calls do for each number below n, and returns when all have returned.
func Each(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var wg sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0), most) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}

// Map is Each for the members of a list, and keeps their order.
func Map[In, Out any](list []In, do func(In) Out) []Out {
	out := make([]Out, len(list))
	Each(len(list), func(i int) { out[i] = do(list[i]) })
	return out
}
