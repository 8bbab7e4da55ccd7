// Package ciformat writes findings for a CI service: as SARIF, as GitHub's
// annotations, and as text that the service will not take for a command.
package ciformat

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// A Report is what one preflight found and left out.
type Report struct {
	Findings []finding.Finding
	// NotApplicable holds one sentence for each check that was not made.
	NotApplicable []string
	// Place gives a finding's path from the top of the repository.
	Place func(path string) string
}

// InertText spells out what would be a command in a CI log: a line that starts
// with ::, and the ## that opens ##[…] and its like anywhere in a line. Control
// characters must have been escaped already.
func InertText(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "##", `#\x23`)) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = strings.Replace(line, ":", `\x3a`, 1)
		}
		out.WriteString(line)
	}
	return out.String()
}

// InertJSON is InertText for encoded JSON, whose value it leaves the same. No
// line of JSON starts with a colon.
func InertJSON(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("##"), []byte(`#\u0023`))
}

// Annotations writes each finding as a GitHub Actions error.
func (r Report) Annotations(w io.Writer) {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", "##", `#\x23`)
	property := strings.NewReplacer(":", "%3A", ",", "%2C")
	for _, f := range r.Findings {
		at := "file=" + property.Replace(message.Replace(ui.Line(r.Place(f.Path))))
		if f.Line > 0 {
			at += fmt.Sprint(",line=", f.Line)
		}
		// The log shows the message alone, so it repeats the place.
		fmt.Fprintf(w, "::error %s,title=%s::%s\n", at, f.Code, message.Replace(ui.Line(f.Error())+"\nnext: "+ui.Line(f.Next)))
	}
}
