package report

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"agentflow/internal/base/ui"
)

const (
	maxTitle = 200
	maxName  = 40
	maxList  = 50
)

// A Defect is what a reviewer reports as a finding.
type Defect struct {
	Title     string `json:"title"`
	Location  string `json:"location"`
	Reproduce string `json:"reproduce"`
	// About is the id of the writer's task that has the defect. It is for a review that covers
	// several tasks.
	About string `json:"about,omitempty"`
}

// A Proposal is work that a worker thinks should be done.
type Proposal struct {
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Acceptance  string `json:"acceptance,omitempty"`
	Stage       string `json:"stage,omitempty"`
	Owns        List   `json:"owns,omitempty"`
	// Key is a name by which later proposals of the same run can refer to this one. After lists
	// what this proposal waits for, as keys or as task ids.
	Key   string `json:"key,omitempty"`
	After List   `json:"after,omitempty"`
}

func (d Defect) fields() []Field {
	return []Field{{"title", []string{d.Title}}, {"location", []string{d.Location}}, {"reproduce", []string{d.Reproduce}}, {"about", []string{d.About}}}
}

func (p Proposal) fields() []Field {
	return []Field{
		{"title", []string{p.Title}}, {"description", []string{p.Description}}, {"acceptance", []string{p.Acceptance}},
		{"stage", []string{p.Stage}}, {"owns", p.Owns}, {"key", []string{p.Key}}, {"after", p.After},
	}
}

// printable trims the texts of a finding or a proposal, and escapes their control characters. This
// comes before validation, so that the size limits and the filter apply to exactly what will be
// stored.
func (r Report) printable() {
	var lines, texts []*string
	if d := r.Defect; d != nil {
		lines, texts = []*string{&d.Title, &d.Location, &d.About}, []*string{&d.Reproduce}
	} else if p := r.Proposal; p != nil {
		lines, texts = []*string{&p.Title, &p.Stage, &p.Key}, []*string{&p.Description, &p.Acceptance}
	}
	for _, line := range lines {
		*line = ui.Line(strings.TrimSpace(*line))
	}
	for _, text := range texts {
		*text = ui.Text(strings.TrimSpace(strings.ReplaceAll(*text, "\r\n", "\n")))
	}
}

func (d Defect) validate() error {
	if strings.TrimSpace(d.Location) == "" || strings.TrimSpace(d.Reproduce) == "" {
		return errors.New("a finding needs --location, such as FILE:LINE, and --reproduce: the steps that show it")
	}
	return checkTitle(d.Title)
}

func (p Proposal) validate() error {
	for _, f := range []Field{{"stage", []string{p.Stage}}, {"key", []string{p.Key}}} {
		if name := f.Texts[0]; len(name) > maxName || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
			return fmt.Errorf("%s is a name of at most %d letters, digits, dots, dashes and underscores", f.Name, maxName)
		}
	}
	for _, f := range []Field{{"owns", p.Owns}, {"after", p.After}} {
		if len(f.Texts) > maxList || len(strings.Join(f.Texts, "")) > MaxText {
			return fmt.Errorf("%s has at most %d items, of %d bytes together", f.Name, maxList, MaxText)
		}
	}
	for _, path := range p.Owns {
		if !filepath.IsLocal(path) || strings.HasPrefix(path, "~") || path != ui.Line(strings.TrimSpace(path)) {
			return errors.New("owns takes plain paths inside the workspace, relative to it; it only narrows what the manifest lets a worker write")
		}
	}
	return checkTitle(p.Title)
}

func checkTitle(title string) error {
	if strings.TrimSpace(title) == "" || len(title) > maxTitle {
		return fmt.Errorf("it needs a --title of at most %d bytes", maxTitle)
	}
	return nil
}
