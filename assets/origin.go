package assets

import (
	"encoding/json"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/lockfile"
)

// installerLock is where the skills installer lists what it has fetched. Its
// hashes leave out modes and links, so only its sources are taken.
const installerLock = "skills-lock.json"

// origin returns where an asset came from, as far as anything says.
func (g *Gate) origin(asset Asset) lockfile.Origin {
	if s := g.sources[asset.Path]; s != nil {
		return s.Origin
	}
	if a := g.approvals[asset.Path]; a != nil && a.Source != "" {
		return a.Origin
	}
	// A new name does not make a stranger's skill the project's own.
	if origin, known := g.fetched[asset.Digest]; known {
		return origin
	}
	return g.installed()(asset.Name)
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
