package history

import (
	"slices"
	"time"

	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// Freshness says how a record compares with its source now.
type Freshness string

// The kinds of freshness.
const (
	Fresh Freshness = "fresh"
	// Stale: the source has changed since its summary was written or, if it has none, since it was indexed.
	Stale   Freshness = "stale"
	Deleted Freshness = "deleted"
	// Unreachable: the source cannot be read or looked for, and may well exist.
	Unreachable Freshness = "unreachable"
)

// A Result is one record, with where it came from and how far it can be trusted.
type Result struct {
	Provider  string    `json:"provider"`
	Source    string    `json:"source"`
	Locator   string    `json:"locator"`
	Freshness Freshness `json:"freshness"`
	// Privacy says how much the index holds of it: "structure", "name" or "summary".
	Privacy string `json:"privacy"`
	// Workspace is a keyed hash.
	Workspace   string         `json:"workspace,omitempty"`
	Parent      string         `json:"parent,omitempty"`
	State       sources.State  `json:"state,omitempty"`
	Marks       []sources.Mark `json:"marks,omitempty"`
	Fingerprint string         `json:"fingerprint"`
	Size        int64          `json:"size"`
	Modified    time.Time      `json:"modified"`
	// Changed says that the content is no longer what was first indexed.
	Changed bool `json:"changed"`
	// Origin is an artefact's registered folder.
	Origin       string             `json:"origin,omitempty"`
	Summary      *summaries.Summary `json:"summary,omitempty"`
	SummarizedBy string             `json:"summarized_by,omitempty"`
	SummarizedAt time.Time          `json:"summarized_at,omitzero"`
}

func (x *Index) result(r row, freshness Freshness) Result {
	out := Result{
		Provider: r.Provider, Source: r.Source, Locator: r.Locator, Freshness: freshness, Privacy: "structure", Parent: r.Parent,
		State: r.State, Marks: r.Marks, Fingerprint: r.Fingerprint, Size: r.Size, Modified: r.Modified, Changed: r.revised || freshness == Stale,
	}
	if len(r.Workspaces) > 0 {
		out.Workspace = r.Workspaces[0]
	}
	if r.Provider == summaries.Artefact {
		folder, _ := x.locations.folderOf(r.Locator)
		out.Privacy, out.Origin = "name", folder.Dir
	}
	if n := r.note; n != nil {
		out.Privacy, out.Summary, out.SummarizedBy, out.SummarizedAt = "summary", &n.Summary, n.Author, n.Written
	}
	return out
}

// A relocator is a finder that also finds a session that has moved since the last refresh.
type relocator struct {
	*finder
	from   sources.Roots
	listed map[string][]sources.File
}

func (x *Index) newRelocator() *relocator {
	return &relocator{newFinder(x.store.Key, x.locations.roots()), x.Roots, map[string][]sources.File{}}
}

// locate returns a row's file, or else Deleted or Unreachable.
func (l *relocator) locate(r row) (sources.File, Freshness) {
	file, absence := l.follow(r.Entry)
	if absence == "" && !file.Superseded() || absence != "" && r.absence != "" {
		return file, absence
	}
	files, ok := l.listed[r.Provider]
	if !ok {
		files, _ = slices.DeleteFunc(slices.Clone(l.from), func(root sources.Root) bool { return root.Provider != r.Provider }).List()
		l.listed[r.Provider] = files
	}
	if i := slices.IndexFunc(files, func(f sources.File) bool { return f.Locator == r.Locator }); i >= 0 {
		return files[i], ""
	}
	return file, absence
}

// freshness compares a row with its file. It reads the file only if the stamp has changed and the
// size has not.
func (x *Index) freshness(r row, file sources.File) Freshness {
	then, now := r.baseline(), r.Fingerprint
	if stampOf(x.store.Key, file) != r.stamp {
		if file.Stamp.Size != then.Size {
			return Stale
		}
		now = x.locations.scan(file).Fingerprint
	}
	return compare(then.Fingerprint, now)
}

// baseline returns the source as it was when its summary was written or, without a summary, when it
// was indexed.
func (r row) baseline() summaries.Entry {
	if r.note != nil {
		return r.note.Of
	}
	return r.Entry
}

func compare(then, now string) Freshness {
	switch now {
	case "":
		return Unreachable
	case then:
		return Fresh
	}
	return Stale
}
