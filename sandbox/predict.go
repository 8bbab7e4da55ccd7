package sandbox

import (
	"agentflow/internal/can"
	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/view"
)

func init() {
	can.Predict = func(spec any, p string, write bool) (can.Reach, error) { return predict(spec.(Spec), p, write) }
}

// predict plans as Open does, works for any back end on any system, and changes nothing.
func predict(spec Spec, p string, write bool) (can.Reach, error) {
	b, err := backendFor(spec.Backend, true)
	if err != nil {
		return can.Reach{}, err
	}
	self, err := executable()
	if err != nil {
		return can.Reach{}, err
	}
	request, err := spec.request(self, b.private(spec))
	if err != nil {
		return can.Reach{}, err
	}
	l, err := b.plan(request, self)
	if err != nil {
		return can.Reach{}, err
	}
	if _, err := l.text(spec); err != nil {
		return can.Reach{}, err
	}
	// A command that starts in a clone finds the workspace's files there.
	a := l.area
	r, err := reach.Follow(l.world(spec), a.InClone(p), write)
	r.Path = a.Original(r.Path)
	for i, link := range r.Links {
		r.Links[i] = a.Original(link)
	}
	rule := decisive(request.View, r, write)
	r.Rule, r.Hidden, r.Scratch = rule.Path, rule.Access == view.Hidden, rule.Access == view.Scratch
	// Without mounts, a scratch path that exists is written where it stands.
	stays := rule.Access == view.Write || r.Scratch && !spec.Backend.Mounts() && rule.Kind != view.Missing && a.Clone == ""
	r.Kept = write && r.Allowed && r.Area == can.Host && stays
	return r, err
}

// decisive returns the deepest rule over where a path led. It passes over one
// that a write got past: no mount can cover a path that is missing.
func decisive(v view.View, r can.Reach, write bool) view.Entry {
	rule, ok := v.Find(r.Path)
	if !ok {
		rule, ok = v.Above(r.Path)
	}
	for ok && write && r.Allowed && rule.Kind == view.Missing && !rule.Access.Writable() {
		rule, ok = v.Above(rule.Path)
	}
	return rule
}
