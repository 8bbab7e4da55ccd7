package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/history/summaries"
)

type labelled struct {
	ID, Provider, File string
	Summary            summaries.Summary
	// source is its id in the index, and text all that the baselines may search.
	source, text string
}

type question struct{ Question, Answer, Kind string }

func lines[T any](t *testing.T, name string) (all []T) {
	data, err := os.ReadFile("testdata/retrieval/" + name + ".jsonl")
	check(t, err)
	for line := range bytes.Lines(data) {
		var item T
		check(t, json.Unmarshal(line, &item))
		all = append(all, item)
	}
	return all
}

// plant gives each record a source. All have one date, so that it breaks no tie.
func plant(t *testing.T, u *user) []labelled {
	records, date := lines[labelled](t, "records"), time.Unix(1e9, 0)
	for n := range records {
		r := &records[n]
		r.source, r.text = id(n), r.Provider
		name := map[string]string{
			"claude": ".claude/projects/-w/%s.jsonl", "codex": ".codex/sessions/rollout-%s.jsonl", "copilot": ".copilot/session-state/%s/events.jsonl",
			"vscode": ".config/Code/User/globalStorage/emptyWindowChatSessions/%s.jsonl",
		}[r.Provider]
		if r.File != "" {
			name, r.source, r.text = "reports/%s", r.File, r.File
		}
		check(t, os.Chtimes(u.write(fmt.Sprintf(name, r.source), ""), date, date))
		for _, f := range r.Summary.Fields() {
			r.text = strings.ToLower(r.text + "\n" + strings.Join(f.Texts, "\n"))
		}
	}
	_, err := u.register("reports", nil, nil)
	check(t, err)
	want(t, "sources", u.refresh(false).Sources, len(records))
	u.with(func(x *Index) {
		for _, r := range records {
			if r.File == "" {
				_, err := x.Summarize(t.Context(), r.Provider+":"+r.source, r.Summary)
				check(t, err)
			}
		}
	})
	return records
}

// bySubstrings ranks the records by how many of the parts they hold, and else as they are listed.
func bySubstrings(records []labelled, parts []string) (sources []string) {
	held := map[string]int{}
	for _, r := range records {
		for _, part := range parts {
			if strings.Contains(r.text, strings.ToLower(part)) {
				held[r.source]++
			}
		}
		if held[r.source] > 0 {
			sources = append(sources, r.source)
		}
	}
	slices.SortStableFunc(sources, func(a, b string) int { return held[b] - held[a] })
	return sources
}

// TestRetrieval recomputes the table in the docs. It names only the tuning
// half's misses; while tuning, run it with -run Retrieval/tuning -v.
func TestRetrieval(t *testing.T) {
	u := newUser(t)
	records := plant(t, u)
	page, err := os.ReadFile("../../docs/history.md")
	check(t, err)
	methods := []func(string) []string{
		func(text string) (sources []string) {
			found, err := u.search(Query{Text: text})
			check(t, err)
			for _, r := range found.Results {
				sources = append(sources, r.Source)
			}
			return sources
		},
		func(text string) []string { return bySubstrings(records, slices.DeleteFunc(split(text), isStopWord)) },
		func(text string) []string { return bySubstrings(records, []string{text}) },
	}
	for _, half := range []string{"tuning", "held-out"} {
		t.Run(half, func(t *testing.T) {
			questions := lines[question](t, half)
			row := fmt.Sprintf("| %s | %d |", half, len(questions))
			for m, method := range methods {
				hits := 0
				for _, q := range questions {
					answer := records[slices.IndexFunc(records, func(r labelled) bool { return r.ID == q.Answer })]
					if rank := slices.Index(method(q.Question), answer.source); rank >= 0 && rank < 3 {
						hits++
					} else if m == 0 && half == "tuning" {
						t.Logf("at %d: %s\n%s", rank+1, q.Question, strings.Join(strings.Fields(answer.text), " "))
					}
				}
				row += fmt.Sprintf(" %d (%.0f%%) |", hits, 100*float64(hits)/float64(len(questions)))
			}
			if !strings.Contains(string(page), row+"\n") {
				t.Errorf("docs/history.md should have the row\n%s", row)
			}
		})
	}
}
