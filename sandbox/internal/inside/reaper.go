package inside

import (
	"errors"
	"sync"
	"syscall"
)

// A reaper collects this process's children, adopted ones included.
type reaper struct {
	mu sync.Mutex
	// awaited holds the children whose status is wanted. It is nil while
	// there are no children at all.
	awaited map[int]chan syscall.WaitStatus
}

// start runs spawn on the calling thread. It returns the child's pid, and a channel for its exit
// status.
func (r *reaper) start(spawn func() (int, error)) (int, <-chan syscall.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := spawn()
	if err != nil {
		return 0, nil, err
	}
	if r.awaited == nil {
		r.awaited = map[int]chan syscall.WaitStatus{}
		go r.reap()
	}
	r.awaited[pid] = make(chan syscall.WaitStatus, 1)
	return pid, r.awaited[pid], nil
}

func (r *reaper) reap() {
	for more := true; more; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		r.mu.Lock()
		if ended, wanted := r.awaited[pid]; wanted {
			ended <- status
			delete(r.awaited, pid)
		}
		if errors.Is(err, syscall.ECHILD) && len(r.awaited) == 0 {
			r.awaited, more = nil, false
		}
		r.mu.Unlock()
	}
}
