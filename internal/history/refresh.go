package history

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/history/sources"
)

// batchSize is how many sources are committed together, and so the most that a kill can lose.
const batchSize = 1000

// A Report says what a refresh found. Added, Changed and Unchanged add up to Sources.
type Report struct {
	Sources   int `json:"sources"`
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
	Deleted   int `json:"deleted"`
	// Unreachable counts the sources that could not be looked for, and are kept.
	Unreachable int `json:"unreachable"`
	// Marked lists the sources that this refresh read and gave a mark, such as "damaged".
	Marked   []Marked     `json:"marked"`
	Watched  []Change     `json:"watched"`
	Findings finding.List `json:"findings"`
}

// Marked is a source and its marks.
type Marked struct {
	Locator string         `json:"locator"`
	Marks   []sources.Mark `json:"marks"`
}

// A Change is what became of a watched file: "added", "changed" or "deleted".
type Change struct {
	Locator string `json:"locator"`
	Change  string `json:"change"`
}

// Refresh reads the sources that are new or have changed, or with rebuild all of
// them. An index that turns out to be damaged is rebuilt.
func (x *Index) Refresh(ctx context.Context, rebuild bool) (Report, error) {
	lock, err := x.lock(ctx)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	report, err := x.refresh(ctx, rebuild)
	if isDamage(err) && !rebuild {
		damage := finding.From(x.explain(err))[0]
		damage.Next = "nothing: it was rebuilt, with your summaries and folders"
		report, err = x.refresh(ctx, true)
		report.Findings = append(report.Findings, damage)
	}
	return report, x.explain(err)
}

func (x *Index) refresh(ctx context.Context, rebuild bool) (Report, error) {
	type listing struct {
		files    []sources.File
		problems finding.List
	}
	listed := make(chan listing, 1)
	go func() {
		files, problems := x.locations.list(ctx)
		listed <- listing{files, problems}
	}()
	problems, err := x.prepare(rebuild)
	var u *update
	if err == nil {
		u, err = x.newUpdate("")
	}
	l := <-listed
	if err == nil {
		err = u.run(ctx, l.files, slices.Concat(x.problems, problems, l.problems))
	}
	if err != nil {
		return Report{}, err
	}
	if rebuild {
		u.Watched = []Change{} // There was nothing to compare them with.
	}
	return u.Report, x.db.setMeta("refreshed", time.Now().UTC().Format(time.RFC3339))
}

func skipFinding(path, why string) finding.Finding {
	return finding.Finding{Code: finding.HistoryPassedOver, Problem: "passed over: " + why, Path: path, Next: "fix that and refresh again, if you want it indexed"}
}
