package launcher

import (
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
)

// learnSecrets tells the screen of those that only this run's worker holds. It
// is never told of one that the worker lacks, which a refusal would confirm.
func (l *launch) learnSecrets(w *worker) {
	l.screen = l.screen.WithEnv(w.env)
	if w.agent != nil {
		l.screen = l.screen.With("this run's token", w.agent.token)
	}
}

// admit decides on a report. The worker can be told to put its own words right.
func (l *launch) admit(r report.Report) error {
	if r.Kind == report.Checkpoint {
		return l.takeCheckpoint(*r.State)
	}
	if err := r.Screen(l.screen); err != nil {
		return err
	}
	return l.inbox.Admit(r)
}

// screened withholds what the worker chose without reporting it: the names of
// files and hosts, and an agent's error. The run's own record keeps them.
func (l *launch) screened(o Outcome) Outcome {
	// A part is judged alone, so that the evidence beside it is not lost with it.
	_, detail, _ := strings.Cut(l.result.Reason, ": ")
	parts := append([]string{detail}, l.result.Changed[:min(len(l.result.Changed), maxNamed)]...)
	for _, f := range l.result.Findings {
		parts = append(parts, f.Error())
	}
	var pairs []string
	for _, part := range parts {
		if kept := clipped(l.screen.Withhold(part)); kept != part {
			pairs = append(pairs, ui.Line(part), ui.Line(kept))
		}
	}
	withhold := strings.NewReplacer(pairs...)
	for _, text := range []*string{&o.Reason, &o.Comment} {
		lines := strings.Split(withhold.Replace(*text), "\n")
		for i, line := range lines {
			lines[i] = l.screen.Redact(line)
		}
		*text = strings.Join(lines, "\n")
	}
	return o
}

// maxNamed is how many items of a list an outcome names.
const maxNamed = 20

func clipped(text string) string {
	if len(text) <= report.MaxText {
		return text
	}
	return strings.ToValidUTF8(text[:report.MaxText], "") + "…"
}
