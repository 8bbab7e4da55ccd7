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

// A cleaner makes GitHub's text safe to print and to store. It redacts secrets before it truncates,
// because half a secret would not be recognised.
type cleaner struct{ secrets redact.Filter }

func (c cleaner) line(text string, limit int) string {
	return ui.Cut(ui.Line(c.secrets.Redact(text)), limit)
}

func (c cleaner) summary(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n")
	return ui.Cut(ui.Text(c.secrets.Withhold(ui.Cut(c.secrets.Redact(text), longestSummary))), longestSummary)
}

// link returns text as a web address without credentials, or "" if it is not a usable one.
func (c cleaner) link(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || len(text) > longestURL {
		return ""
	}
	u.User = nil
	return c.line(strings.ReplaceAll(u.String(), " ", "%20"), longestURL)
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
