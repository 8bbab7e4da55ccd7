package history

import (
	"cmp"
	"context"

	"agentflow/internal/base/finding"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// Details are a Result plus the way back to its source. The extra fields are read from the source
// on request, and never stored.
type Details struct {
	Result
	Path string `json:"path,omitempty"`
	// Dir is the workspace, in which Resume is to be run.
	Dir    string   `json:"dir,omitempty"`
	Resume []string `json:"resume,omitempty"`
}

// Show describes the source that name means, as it is now.
func (x *Index) Show(ctx context.Context, name string) (d Details, err error) {
	var s source
	err = x.read(ctx, func() (err error) {
		s, err = x.find(ctx, name)
		return err
	})
	s.note = x.noteOf(s.Locator)
	if err != nil || s.absence != "" {
		return Details{Result: x.result(s.row, s.absence)}, err
	}
	now := x.locations.scan(s.file)
	freshness := compare(cmp.Or(s.baseline().Fingerprint, now.Fingerprint), now.Fingerprint)
	s.Entry, err = x.entryOf(now)
	if now.Provider != summaries.Artefact {
		d.Dir, d.Resume = now.Workspace, now.Resume()
	}
	d.Result, d.Path = x.result(s.row, freshness), now.Path
	return d, err
}

// Summarize stores a summary of the source's current content, replacing any earlier summary.
func (x *Index) Summarize(ctx context.Context, name string, summary summaries.Summary) (result Result, err error) {
	if summary, err = summary.Admit(x.Filter); err != nil {
		return result, Rejected(err)
	}
	err = x.write(ctx, func() error {
		s, err := x.find(ctx, name)
		if err == nil && s.absence == "" {
			now := x.locations.scan(s.file)
			s.Entry, err = x.entryOf(now)
		}
		if err != nil {
			return err
		}
		if s.absence == Unreachable || s.Fingerprint == "" {
			return finding.Finding{
				Code: finding.HistorySourceUnreachable, Problem: s.Locator + " cannot be read, so a summary cannot be tied to its content",
				Next: "mount its disk, make it readable, or set the variable that names its provider's folder",
			}
		}
		if err := x.store.Write(s.Entry, summary, summaries.ByUser); err != nil {
			return err
		}
		if _, err := x.db.loadNotes(x.store); err != nil {
			return err
		}
		s.note = x.noteOf(s.Locator)
		result = x.result(s.row, cmp.Or(s.absence, Fresh))
		return nil
	})
	return result, err
}

// entryOf returns the entry for a session, without its parent if the parent is forgotten.
func (x *Index) entryOf(s sources.Session) (summaries.Entry, error) {
	forgotten, err := x.store.Forgotten()
	if forgotten.Has(s.Parent) {
		s.Parent = ""
	}
	return x.store.Key.Entry(x.locations.roots(), s), err
}

// Rejected returns the finding for a summary that cannot be stored.
func Rejected(why error) error {
	return finding.Finding{Code: finding.SummaryRejected, Problem: why.Error(), Next: "correct the summary; see its fields with: agentflow history summarize --help"}
}
