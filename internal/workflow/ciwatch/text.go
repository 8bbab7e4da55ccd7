package ciwatch

import (
	"net/url"
	"strings"

	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
)

// The limits on GitHub's text, in bytes.
const (
	longestName    = 150
	longestURL     = 300
	longestMessage = 500
	longestSummary = 1000
)

// A cleaner makes GitHub's text fit for a terminal and for the work graph. It
// screens before it cuts, since half a secret would not be recognised.
type cleaner struct{ screen redact.Filter }

func (c cleaner) line(text string, most int) string {
	return ui.Cut(ui.Line(c.screen.Redact(text)), most)
}

func (c cleaner) summary(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n")
	return ui.Cut(ui.Text(c.screen.Withhold(ui.Cut(c.screen.Redact(text), longestSummary))), longestSummary)
}

// link returns a web address, or nothing.
func (c cleaner) link(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || len(text) > longestURL {
		return ""
	}
	u.User = nil
	return c.line(strings.ReplaceAll(u.String(), " ", "%20"), longestURL)
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
