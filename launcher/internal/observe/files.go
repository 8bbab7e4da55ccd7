package observe

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run/denials"
	"agentflow/sandbox"
)

func (o *Observer) attempted(a sandbox.Attempt) {
	if a.Op == sandbox.OpConnect {
		o.connected(a.Address)
	} else {
		o.calledOn(a)
	}
}

func (o *Observer) calledOn(a sandbox.Attempt) {
	if len(o.called) >= maxSeen {
		clear(o.called)
	}
	o.called[filepath.Base(cmp.Or(a.Temporary, a.Path))] = true
	a.Temporary = ""
	o.check(hint{Attempt: a})
}

// printed checks the paths in an error message, until one turns out to be denied.
func (o *Observer) printed(m denials.Message) {
	if o.checked++; o.checked > maxMessages {
		return
	}
	paths := m.Paths()
	// A call says more than its error does: the folder that a relative path starts from.
	if m.Failure != denials.Missing && slices.ContainsFunc(paths, func(text string) bool { return o.called[filepath.Base(text)] }) {
		return
	}
	for _, text := range paths {
		h := hint{Attempt: sandbox.Attempt{Path: fsutil.Absolute(o.Box.Dir(), text)}, missing: m.Failure == denials.Missing}
		switch {
		case m.Failure == denials.Forbidden:
			h.Path = o.hiddenFile(text, h.Path)
		case m.Failure != denials.ReadOnly:
		case strings.ContainsAny(text, ` '"`) || !m.Quotes(text) && !strings.ContainsAny(text, "./"):
			h.Op = sandbox.OpChange // Any words could pass for the name of a new file.
		case m.MakesFolder():
			h.Op = sandbox.OpMakeFolder
		default:
			h.Op = sandbox.OpWrite
		}
		if h.missing && o.inOperatorsHome(h.Path) || o.check(h) {
			return
		}
	}
}

// inOperatorsHome lists a path that is missing from the private HOME, if the operator's HOME has it.
func (o *Observer) inOperatorsHome(path string) bool {
	rel, inHome := fsutil.Rel(o.Box.Home(), path)
	if !inHome || rel == "." {
		return false
	}
	original := filepath.Join(o.Home(), rel)
	if fsutil.Exists(original) {
		o.ledger.add(Found{Denied: denials.Denied{Action: denials.ActionRead, Target: "~/" + rel, By: o.By}, Ask: original, NotInHome: true})
	}
	return true
}

// hiddenFile returns path if something is there. Otherwise the command has changed its folder, and
// hiddenFile returns the hidden file whose path ends in text, if there is only one.
func (o *Observer) hiddenFile(text, path string) string {
	if filepath.IsAbs(text) || fsutil.Exists(path) {
		return path
	}
	end := "/" + strings.TrimLeft(filepath.Clean("/"+text), "/")
	matches := slices.DeleteFunc(slices.Clone(o.Place.Hidden), func(rel string) bool { return !strings.HasSuffix("/"+rel, end) })
	if len(matches) == 1 {
		return o.Place.Abs(matches[0])
	}
	return path
}

// logged checks the denials in the macOS system log.
func (o *Observer) logged(log Log) {
	for _, d := range log.Entries {
		switch port, outbound := strings.CutPrefix(d.Target, "remote:*:"); {
		case outbound && d.Operation == "network-outbound":
			o.loggedPort(port)
		case !filepath.IsAbs(d.Target):
		case strings.HasPrefix(d.Operation, "file-write"):
			o.check(hint{Attempt: sandbox.Attempt{Op: sandbox.OpWrite, Path: d.Target}})
		case d.Operation == "file-read-data" && log.Failed:
			o.check(hint{Attempt: sandbox.Attempt{Op: sandbox.OpRead, Path: d.Target}})
		}
	}
}

// check lists the hint's file if the sandbox has denied it, and reports whether it has.
func (o *Observer) check(h hint) bool {
	if h.Op != sandbox.OpRead && o.isOptional(h.Path) {
		return false
	}
	denied, known := o.seen[h]
	if !known {
		if len(o.seen) == maxSeen {
			clear(o.seen)
		}
		denied = o.checkNew(h)
		o.seen[h] = denied
	}
	return denied
}

func (o *Observer) checkNew(h hint) bool {
	outcome := o.Box.Outcome(h.Attempt)
	f, action := Found{}, denials.ActionRead
	rel, inside := fsutil.Rel(o.Place.Root, strings.TrimSuffix(outcome.Path, "/"))
	switch {
	case outcome.Absent && h.missing && inside && o.onlyInCheckout(rel):
		f.NotInWorktree = true
	case !outcome.Denied:
		return false
	case h.missing && inside && slices.Contains(o.Place.Hidden, rel):
		return false // A hidden file gives another error, so the message is about another folder.
	case h.Op != sandbox.OpRead:
		action, outcome.Path = denials.ActionWrite, replacedFile(outcome.Path)
	}
	f.Denied = denials.Denied{Action: action, By: o.By}
	o.name(&f, outcome.Path)
	o.ledger.add(f)
	return true
}

// onlyInCheckout reports whether the user's checkout has a file that the worktree never had.
func (o *Observer) onlyInCheckout(rel string) bool {
	if o.Place.Root == o.Job.Workspace {
		return false
	}
	// A command may have removed a file that it can write.
	removable := job.Under(o.Place.Write, rel) != "" || job.Under(o.Place.Scratch, rel) != ""
	_, err := os.Stat(o.Job.Place.Abs(rel))
	return err == nil && (!removable || job.Under(o.Job.Place.Hidden, rel) != "")
}

// name sets the target of a denial at path, and the path to ask preflight about.
func (o *Observer) name(f *Found, path string) {
	clean := filepath.Clean(path)
	slash := path[len(clean):]
	// top is the top of the worker's copy of the repository.
	top, repository := o.Place.Root, o.Job.Workspace
	if repo := o.Job.Repo; repo != nil {
		up, _ := filepath.Rel(o.Job.Workspace, repo.Top)
		top, repository = filepath.Join(top, up), repo.Top
	}
	// A repository may hold the whole of HOME.
	if fsutil.Within(o.Place.Root, clean) || fsutil.Within(top, clean) && !fsutil.Within(repository, o.Home()) {
		rel, _ := filepath.Rel(o.Place.Root, clean)
		f.Target, f.Ask = rel+slash, o.Job.Place.Abs(rel)+slash
		if strings.HasPrefix(rel, "~") {
			f.Target = "./" + f.Target
		}
		return
	}
	f.Target, f.Ask = path, path
	if rel, inHome := fsutil.Rel(o.Home(), clean); inHome {
		f.Target = filepath.Join("~", rel) + slash
	}
	if fsutil.Within(o.Job.Workspace, clean) {
		f.Ask, f.Unfixable = "", "nothing can allow it: that is your checkout, and the worker has a worktree; use a relative path"
	}
}
