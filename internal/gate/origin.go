package gate

import (
	"encoding/json"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/fsutil"
	"agentflow/internal/lockfile"
)

// installerLock is where the skills installer lists what it has fetched. Its
// hashes leave out modes and links, so only its sources are taken.
const installerLock = "skills-lock.json"

// origin returns where an asset came from, as far as anything says.
func (g *Gate) origin(rel, name string) lockfile.Origin {
	if s := g.sources[rel]; s != nil {
		return s.Origin
	}
	if a := g.approvals[rel]; a != nil && a.Source != "" {
		return a.Origin
	}
	return g.installed()(name)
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
