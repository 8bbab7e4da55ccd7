package assets

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// installerLock is the file in which the third-party skills installer lists what it has fetched.
// Only its sources are used, since its hashes do not cover file modes or links.
const installerLock = "skills-lock.json"

// records indexes a workspace's lock file. Anyone who can commit can write that file, so an entry
// counts only after it is checked against [trust].
type records struct {
	lock *lockfile.Lock
	// pins, sources and approvals hold the lock file's entries by path.
	pins      map[string]*lockfile.Entry
	sources   map[string]*lockfile.Source
	approvals map[string]*lockfile.Approval
	// fetched holds the origin of each digest that came from outside the project.
	fetched map[filetree.Digest]lockfile.Origin
	// installed reads installerLock on first use, and returns a function that gives the origin of a
	// skill which that installer fetched.
	installed func() func(name string) lockfile.Origin
}

func indexLock(lock *lockfile.Lock, workspace string) *records {
	return &records{
		lock: lock, fetched: originsByDigest(lock),
		pins: lockfile.ByPath(lock.Skills), sources: lockfile.ByPath(lock.Sources), approvals: lockfile.ByPath(lock.Approvals),
		installed: sync.OnceValue(func() func(string) lockfile.Origin {
			return readInstalled(filepath.Join(workspace, installerLock))
		}),
	}
}

// origin returns where an asset came from, according to the lock file or installerLock. It is empty
// if neither records an origin, and the asset then counts as the project's own.
func (r *records) origin(asset Asset) lockfile.Origin {
	if s := r.sources[asset.Path]; s != nil {
		return s.Origin
	}
	if a := r.approvals[asset.Path]; a != nil && a.Source != "" {
		return a.Origin
	}
	// Look up the content too, so that renaming a third-party skill does not make it the project's
	// own.
	if origin, known := r.fetched[asset.Digest]; known {
		return origin
	}
	return r.installed()(asset.Name)
}

func originsByDigest(lock *lockfile.Lock) map[filetree.Digest]lockfile.Origin {
	origins := make(map[filetree.Digest]lockfile.Origin, len(lock.Sources))
	for _, a := range lock.Approvals {
		if a.Source != "" {
			origins[a.Digest] = a.Origin
		}
	}
	for _, s := range lock.Sources {
		origins[s.Digest] = s.Origin
	}
	return origins
}

// readInstalled parses an installerLock file, and returns a function that looks up a skill's origin
// by name.
func readInstalled(file string) func(name string) lockfile.Origin {
	var lock struct {
		Skills map[string]struct{ Source, Ref string }
	}
	f, _, err := fsutil.OpenRegular(os.OpenFile, file)
	if err == nil {
		defer f.Close()
		err = json.NewDecoder(transform.NewReader(io.LimitReader(f, 8<<20), unicode.BOMOverride(transform.Nop))).Decode(&lock)
	}
	return func(name string) lockfile.Origin {
		if err != nil && !os.IsNotExist(err) {
			// Fail closed: if the file is unreadable, every skill counts as third-party.
			return lockfile.Origin{Source: "an unreadable " + installerLock}
		}
		return lockfile.Origin{Source: lock.Skills[name].Source, Revision: lock.Skills[name].Ref}
	}
}

// entryAt returns the entry of the approval or pin at a path, or nil.
func (r *records) entryAt(rel string) *lockfile.Entry {
	if a := r.approvals[rel]; a != nil {
		return &a.Entry
	}
	return r.pins[rel]
}

// entryNamed returns the entry of the pin or approval with this name, or nil.
func (r *records) entryNamed(name string) *lockfile.Entry {
	if i := slices.IndexFunc(r.lock.Skills, func(e lockfile.Entry) bool { return e.Name == name }); i >= 0 {
		return &r.lock.Skills[i]
	}
	if i := slices.IndexFunc(r.lock.Approvals, func(a lockfile.Approval) bool { return a.Name == name }); i >= 0 {
		return &r.lock.Approvals[i].Entry
	}
	return nil
}

// wasFetched reports whether digest is unedited content that was fetched to the path rel. That is
// either the latest fetch, or an approved version from an earlier fetch. An approval with the
// latest fetch's origin and another digest does not count, since it covers the user's own edits.
func (r *records) wasFetched(rel string, digest filetree.Digest) bool {
	last, a := r.sources[rel], r.approvals[rel]
	return last != nil && (digest == last.Digest || a != nil && digest == a.Digest && a.Source != "" && a.Origin != last.Origin)
}

// whyNotPinnable returns the reason why an asset needs an approval, or "" if a pin is enough.
func (r *records) whyNotPinnable(in *inspection) string {
	granted := in.declarations()
	switch source := r.origin(in.Asset).Source; {
	case in.Kind != kindSkill:
		return "it is not a skill"
	case source != "":
		return fmt.Sprintf("it comes from %q", source)
	case len(granted) > 0:
		return "it is more than instructions: " + ui.Some(granted, 3)
	}
	return ""
}
