package sandbox

import (
	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/view"
)

// A Reach describes what a sandboxed command would find at one path: where the
// path leads, whether the access is allowed, and which rule decides.
type Reach = reach.Reach

// The values of Reach.Area, which says whose files a path leads to.
const (
	AreaHost    = reach.Host    // this machine's files, whether they are shown or not
	AreaPrivate = reach.Private // a folder that starts empty and is lost with the sandbox
	AreaImage   = reach.Image   // the root of an OCI image
	AreaDevice  = reach.Device  // a device such as /dev/null
	AreaSystem  = reach.System  // the rest of /dev and /proc
)

// The values of Reach.Cause, which says why an access is denied.
const (
	CauseRule       = reach.ByRule     // the sandbox's rules
	CauseMode       = reach.ByMode     // the file's own permissions
	CauseNotAFolder = reach.NotAFolder // a name on the way is not a folder
)

// Predict returns what a command under spec would meet if it read or wrote the
// absolute path p. It makes the same plan as Open, but starts and changes nothing,
// so it works for any back end on any system.
func Predict(spec Spec, p string, write bool) (Reach, error) {
	b, err := backendFor(spec, true)
	if err != nil {
		return Reach{}, err
	}
	self, err := executable()
	if err != nil {
		return Reach{}, err
	}
	request, err := spec.request(self, b.private(spec))
	if err != nil {
		return Reach{}, err
	}
	l, err := b.plan(request, self)
	if err != nil {
		return Reach{}, err
	}
	if _, err := l.text(spec); err != nil {
		return Reach{}, err
	}
	// A command that starts in a clone finds the workspace's files there.
	a := l.area
	r, err := reach.Follow(l.world(spec), a.InClone(p), write)
	r.Path = a.Original(r.Path)
	for i, link := range r.Links {
		r.Links[i] = a.Original(link)
	}
	rule := decidingRule(request.View, r, write)
	r.Rule, r.Hidden, r.Scratch = rule.Path, rule.Access == view.Hidden, rule.Access == view.Scratch
	// Without mounts, a scratch path that exists is written in place, so the write is kept.
	stays := rule.Access == view.Write || r.Scratch && !spec.Backend.Mounts() && rule.Kind != view.Missing && a.Clone == ""
	r.Kept = write && r.Allowed && r.Area == AreaHost && stays
	return r, err
}

// decidingRule returns the deepest rule at or above the path that r led to. If a write was allowed,
// it skips the rules that deny writing to a missing path, because no mount can enforce those.
func decidingRule(v view.View, r Reach, write bool) view.Entry {
	rule, ok := v.Find(r.Path)
	if !ok {
		rule, ok = v.Above(r.Path)
	}
	for ok && write && r.Allowed && rule.Kind == view.Missing && !rule.Access.Writable() {
		rule, ok = v.Above(rule.Path)
	}
	return rule
}
