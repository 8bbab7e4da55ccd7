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

// installerLock is where the skills installer lists what it has fetched. Its
// hashes leave out modes and links, so only its sources are taken.
const installerLock = "skills-lock.json"

// records indexes a workspace's lock file. The file comes with a clone, so nothing
// in it is trusted until [trust] says so.
type records struct {
	lock *lockfile.Lock
	// pins, sources and approvals hold the lock file's entries by path.
	pins      map[string]*lockfile.Entry
	sources   map[string]*lockfile.Source
	approvals map[string]*lockfile.Approval
	// fetched holds the origin of each digest that came from outside the project.
	fetched map[filetree.Digest]lockfile.Origin
	// installed gives the origin of a skill that another installer fetched.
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

// origin returns where an asset came from, as far as anything says.
func (r *records) origin(asset Asset) lockfile.Origin {
	if s := r.sources[asset.Path]; s != nil {
		return s.Origin
	}
	if a := r.approvals[asset.Path]; a != nil && a.Source != "" {
		return a.Origin
	}
	// A new name does not make a stranger's skill the project's own.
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
			// Not knowing must not make a stranger's skill the project's own.
			return lockfile.Origin{Source: "an unreadable " + installerLock}
		}
		return lockfile.Origin{Source: lock.Skills[name].Source, Revision: lock.Skills[name].Ref}
	}
}

// recorded returns the pin or the approved entry at a path, or nil.
func (r *records) recorded(rel string) *lockfile.Entry {
	if a := r.approvals[rel]; a != nil {
		return &a.Entry
	}
	return r.pins[rel]
}

// recordedAs returns the pin or the approved entry with this name, or nil.
func (r *records) recordedAs(name string) *lockfile.Entry {
	if i := slices.IndexFunc(r.lock.Skills, func(e lockfile.Entry) bool { return e.Name == name }); i >= 0 {
		return &r.lock.Skills[i]
	}
	if i := slices.IndexFunc(r.lock.Approvals, func(a lockfile.Approval) bool { return a.Name == name }); i >= 0 {
		return &r.lock.Approvals[i].Entry
	}
	return nil
}

// wasFetched reports whether content is the last that was fetched to a path, or
// an approved earlier version. An approval of the last, with another digest,
// covers the user's own edits.
func (r *records) wasFetched(rel string, digest filetree.Digest) bool {
	last, a := r.sources[rel], r.approvals[rel]
	return last != nil && (digest == last.Digest || a != nil && digest == a.Digest && a.Source != "" && a.Origin != last.Origin)
}

// unpinnable says why a pin is not enough for an asset, or returns "".
func (r *records) unpinnable(in *inspection) string {
	granted := in.granted()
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
