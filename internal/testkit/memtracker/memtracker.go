// Package memtracker is a task tracker in memory, for tests of the rules that stand
// above the tracker. A call takes microseconds, where a call of bd takes a third of a second.
//
// The package holds only storage and the guards that bd applies to a write. What a task
// waits for, and what a launch sees of it, come from internal/task and internal/workflow,
// as they do for bd. The suite in contract_test.go runs on both trackers. Add a case
// there before a test relies on any further behaviour of this one.
//
// It differs from bd in four ways. Text is stored as it is given, with no escaping. An id
// is never completed from a prefix. Times are not rounded to a second. It keeps no history of
// labels, and reads no manifest.
package memtracker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

// A Tracker is one store of tasks. It is safe for concurrent use. It starts no
// goroutine and sets no timer, so it works under testing/synctest.
type Tracker struct {
	mu sync.Mutex
	// tasks are in the order of their creation. A stored task's slices and maps are
	// never changed, so readers may share them.
	tasks       []task.Task
	interceptor Interceptor
}

// An Interceptor runs in place of each call of a tracker interface. method is the
// method's name, and call makes the real call. No lock is held, so an Interceptor may use the tracker.
//
//   - To fail a call, return an error without running call.
//   - To lose an answer, run call and then return an error.
//   - To stage a race, change the tracker before or after running call.
type Interceptor func(method string, call func() error) error

// ErrDown is the error of a store that does not answer, for an Interceptor to return.
var ErrDown error = finding.Finding{Code: finding.BDFailed, Problem: "the store is down", Next: "try again"}

// New returns a tracker that holds these tasks. See Add.
func New(tasks ...task.Task) *Tracker {
	m := &Tracker{}
	m.Add(tasks...)
	return m
}

// Intercept sets the tracker's one Interceptor, or removes it if i is nil.
// Add, Edit, Delete, Get and Snapshot are never intercepted.
func (m *Tracker) Intercept(i Interceptor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interceptor = i
}

// Fail makes every call of one method return ErrDown, until the Interceptor is replaced.
func (m *Tracker) Fail(method string) {
	m.Intercept(func(called string, call func() error) error {
		if called == method {
			return ErrDown
		}
		return call()
	})
}

// Add stores tasks with no guards, so it can make graphs that only a merge makes in bd.
// A task's status is Open and its type is "task", unless they are set. Its Link and
// Evidence are stored in its metadata.
func (m *Tracker) Add(tasks ...task.Task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range tasks {
		m.add(t)
	}
}

// Edit changes a task with no guards. It panics if there is no such task.
func (m *Tracker) Edit(id string, change func(*task.Task)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.mustFind(id)
	edited := clone(*stored)
	change(&edited)
	storeRecords(&edited, *stored)
	edited.Updated = time.Now()
	*stored = edited
}

// Delete removes a task, and leaves the edges that point to it.
func (m *Tracker) Delete(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tasks = slices.DeleteFunc(m.tasks, func(t task.Task) bool { return t.ID == id })
}

// Get returns a task with its comments. It panics if there is no such task.
func (m *Tracker) Get(id string) task.Task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *m.mustFind(id)
}

// Snapshot returns every task with its comments, oldest first.
func (m *Tracker) Snapshot() *task.Graph {
	m.mu.Lock()
	defer m.mu.Unlock()
	return task.NewGraph(slices.Clone(m.tasks))
}

// do runs body as one atomic call of the named method, through the Interceptor.
func (m *Tracker) do(method string, body func() error) error {
	call := func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		return body()
	}
	m.mu.Lock()
	intercept := m.interceptor
	m.mu.Unlock()
	if intercept == nil {
		return call()
	}
	return intercept(method, call)
}

// The caller of each method below must hold the lock.

func (m *Tracker) add(t task.Task) {
	t = clone(t)
	t.Status, t.Type = cmp.Or(t.Status, task.Open), cmp.Or(t.Type, "task")
	storeRecords(&t, task.Task{})
	m.tasks = append(m.tasks, t)
}

// find returns the stored task, or nil.
func (m *Tracker) find(id string) *task.Task {
	for at := range m.tasks {
		if m.tasks[at].ID == id {
			return &m.tasks[at]
		}
	}
	return nil
}

func (m *Tracker) mustFind(id string) *task.Task {
	t := m.find(id)
	if t == nil {
		panic(notFound(id))
	}
	return t
}

// listing returns the whole graph as bd lists it, which is without comments.
func (m *Tracker) listing() *task.Graph {
	tasks := slices.Clone(m.tasks)
	for at := range tasks {
		tasks[at].Comments = nil
	}
	_ = task.DropInheritedStages(tasks, nil) // Only reading a manifest can fail.
	return task.NewGraph(tasks)
}

func clone(t task.Task) task.Task {
	for _, list := range []*[]string{&t.Labels, &t.Parents, &t.After, &t.Conditional, &t.AfterChildren, &t.AfterAnyChild, &t.Related} {
		*list = slices.Clone(*list)
	}
	t.Comments, t.Metadata = slices.Clone(t.Comments), maps.Clone(t.Metadata)
	t.Evidence.Saw = slices.Clone(t.Evidence.Saw)
	return t
}

// storeRecords writes t's Link and Evidence to its metadata, if they differ from those in before.
func storeRecords(t *task.Task, before task.Task) {
	keys := map[string]any{}
	if link := t.Link; link != before.Link {
		link.Version = task.Version
		keys[task.LinkKey] = link
	}
	if evidence := t.Evidence; !reflect.DeepEqual(evidence, before.Evidence) {
		evidence.Version = task.Version
		keys[task.EvidenceKey] = evidence
	}
	mergeMetadata(t, keys)
}

// mergeMetadata replaces these keys, and leaves the others alone. All values pass through JSON, as they do in bd.
func mergeMetadata(t *task.Task, keys map[string]any) {
	all := map[string]any{}
	for key, value := range t.Metadata {
		all[key] = value
	}
	maps.Copy(all, keys)
	data, err := json.Marshal(all)
	if err != nil {
		panic(err)
	}
	t.SetMetadata(data)
}

func addComment(t *task.Task, author, text string) {
	t.Comments = append(slices.Clip(t.Comments), task.Comment{Author: author, Text: text, Created: time.Now().UTC().Truncate(time.Second)})
}

func notFound(id string) error {
	return finding.Finding{Code: finding.TaskNotFound, Problem: fmt.Sprintf("no task has the id %q", id), Next: "give a whole id"}
}

// refused is the error of a write that bd itself refuses.
func refused(format string, args ...any) error {
	return finding.Finding{Code: finding.BDFailed, Problem: fmt.Sprintf(format, args...), Next: "correct the request"}
}
