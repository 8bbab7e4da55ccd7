package broker

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

const (
	// maxTargets keeps a worker that invents models from flooding the operator's screen.
	maxTargets    = 8
	maxModelBytes = 200
)

// A Target is a model at a host. The worker chooses Model, which is "" unless it is one word of
// printable ASCII.
type Target struct{ Host, Model string }

// targets counts the model requests to each Target.
type targets struct {
	firstUse func(Target)

	mu     sync.Mutex
	seen   []Target
	counts []int
}

// count adds a model request with this body.
func (t *targets) count(host string, body []byte) {
	var request struct{ Model string }
	_ = json.Unmarshal(body, &request) // Another body names no model.
	target := Target{Host: host}
	if len(request.Model) <= maxModelBytes && !strings.ContainsFunc(request.Model, func(r rune) bool { return r <= ' ' || r > '~' }) {
		target.Model = request.Model
	}
	if t.add(target) && t.firstUse != nil {
		t.firstUse(target)
	}
}

// add counts one request, and reports whether it is the first to a target that is kept.
func (t *targets) add(target Target) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.seen, target); i >= 0 {
		t.counts[i]++
		return false
	}
	if len(t.seen) == maxTargets {
		return false
	}
	t.seen, t.counts = append(t.seen, target), append(t.counts, 1)
	return true
}

// MainTarget returns the target of most model requests, or the zero Target if there was none.
func (b *Broker) MainTarget() Target {
	t := &b.targets
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.seen) == 0 {
		return Target{}
	}
	return t.seen[slices.Index(t.counts, slices.Max(t.counts))]
}
