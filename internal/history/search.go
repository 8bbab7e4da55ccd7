package history

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

const maxQueryBytes = 2000

// Providers returns the name of every provider, that of artefacts included.
func Providers() []string { return append(sources.Providers(), summaries.Artefact) }

// A Query is what to look for. A filter that is zero matches everything.
type Query struct {
	// Text is plain words, with no query syntax. If it is empty, the latest records are returned.
	Text      string
	Providers []string
	// Workspace is a folder, and covers those beneath it.
	Workspace string
	// Since and Before bound the time at which the source was last written.
	Since, Before time.Time
	Limit         int
}

// Found holds the results of a search, the best first.
type Found struct {
	Results []Result `json:"results"`
	// Refreshed is when a refresh last ran to its end.
	Refreshed time.Time `json:"refreshed,omitzero"`
}

const (
	filters = `(?1 = '' OR instr(?1, provider)) AND (?2 = '' OR instr(workspaces, ?2) OR instr(workspaces, ?3)) AND modified >= ?4 AND modified < ?5`
	latest  = `SELECT id FROM records WHERE ` + filters + ` ORDER BY modified DESC, locator LIMIT ?6`
	// The weights are those of goal, outcome, details and names.
	ranked = `SELECT id FROM words JOIN records ON id = words.rowid WHERE words MATCH ?7 AND ` + filters +
		` ORDER BY bm25(words, 3, 1.5, 1, 3), modified DESC, locator LIMIT ?6`
)

// Search ranks the records that hold any word of the query, and checks each
// result against its source.
func (x *Index) Search(ctx context.Context, q Query) (found Found, err error) {
	if len(q.Text) > maxQueryBytes {
		return found, finding.Finding{
			Code: finding.HistoryQueryTooLong, Problem: fmt.Sprintf("the query has %d bytes; the limit is %d", len(q.Text), maxQueryBytes),
			Next: "search for its most distinctive words",
		}
	}
	var rows []row
	err = x.read(ctx, func() (err error) {
		defer x.db.conn.Begin().End(&err)
		refreshed, err := x.db.meta("refreshed")
		found.Refreshed, _ = time.Parse(time.RFC3339, refreshed)
		if err == nil {
			rows, err = x.matching(q)
		}
		return err
	})
	found.Results = make([]Result, len(rows))
	l := x.newRelocator()
	for i, r := range rows {
		file, freshness := l.locate(r)
		if freshness == "" {
			freshness = x.freshness(r, file)
		}
		found.Results[i] = x.result(r, freshness)
	}
	return found, err
}

func (x *Index) matching(q Query) (rows []row, err error) {
	typed, resolved, err := x.workspaceHashes(q.Workspace)
	if err != nil {
		return nil, err
	}
	since, before := int64(math.MinInt64), int64(math.MaxInt64)
	if !q.Since.IsZero() {
		since = q.Since.Unix()
	}
	if !q.Before.IsZero() {
		before = q.Before.Unix()
	}
	sql, args := latest, []any{strings.Join(q.Providers, " "), typed, resolved, since, before, int64(q.Limit)}
	if strings.TrimSpace(q.Text) != "" {
		match := expression(q.Text)
		if match == "" {
			return nil, nil
		}
		sql, args = ranked, append(args, match)
	}
	ids, err := x.db.texts(sql, args...)
	for _, id := range ids {
		one, err := x.db.rows("SELECT "+rowColumns+" FROM records WHERE id = ?", id)
		if err != nil {
			return nil, err
		}
		rows = append(rows, one...)
	}
	return rows, err
}

// workspaceHashes returns the hashes of a folder as it was typed and with its
// links resolved, since providers record either. It need not exist any more.
func (x *Index) workspaceHashes(dir string) (typed, resolved string, err error) {
	if dir == "" {
		return "", "", nil
	}
	if !strings.HasPrefix(dir, "vscode-") || !strings.Contains(dir, "://") {
		if dir, err = filepath.Abs(dir); err != nil {
			return "", "", err
		}
	}
	typed = x.store.Key.Hash(dir)
	if canonical, _, err := fsutil.Resolve(dir); err == nil {
		dir = canonical
	}
	return typed, x.store.Key.Hash(dir), nil
}
