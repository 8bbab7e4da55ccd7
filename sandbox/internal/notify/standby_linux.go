package notify

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// The listener is looked at every lookEvery. The launcher counts as stopped if calls wait, and nothing
	// about the listener changes, in stuckLooks further looks that are stuckEvery apart.
	lookEvery  = 250 * time.Millisecond
	stuckEvery = 10 * time.Millisecond
	stuckLooks = 50
	// A launcher that has gone on takes a call within patience.
	patience = time.Millisecond
)

// StandBy lets calls go on, unobserved, while the launcher does not answer them, as when it is
// suspended. It runs in the sandbox's init, on a copy of the listener, and never returns. It samples
// the listener, since to be woken by each call would double the cost of a call.
func StandBy(listener int) {
	for {
		time.Sleep(lookEvery)
		if isStuck(listener) {
			standIn(listener)
		}
	}
}

// state has POLLIN set if a call waits to be taken, and POLLOUT if one waits for its answer.
func state(listener int) int16 {
	ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN | unix.POLLOUT}}
	_, _ = unix.Poll(ready, 0) // After an error nothing is set.
	return ready[0].Revents
}

func isStuck(listener int) bool {
	first := state(listener)
	for n := 0; first&unix.POLLIN != 0; n++ {
		if n == stuckLooks {
			return true
		}
		time.Sleep(stuckEvery)
		if state(listener) != first {
			break
		}
	}
	return false
}

// standIn answers calls until the launcher takes one, or none has come for a second.
func standIn(listener int) {
	for last := time.Now(); time.Since(last) < time.Second; {
		waiting := state(listener)&unix.POLLIN != 0
		time.Sleep(patience)
		if !waiting {
			continue
		}
		var n notice
		if state(listener)&unix.POLLIN == 0 || !ioctl(uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			return
		}
		ioctl(uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
		last = time.Now()
	}
}
