// Package ciformat writes findings for a CI service: as SARIF, as GitHub annotations, or as plain
// text that the service cannot mistake for a workflow command.
package ciformat

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// A Report holds the findings of one preflight, and the checks that it skipped.
type Report struct {
	Findings []finding.Finding
	// NotApplicable holds one sentence for each check that was not made.
	NotApplicable []string
	// Place converts a finding's path to one that is relative to the top of the repository.
	Place func(path string) string
}

// InertText escapes what a CI service would read as a command in its log: "::" at the start of a
// line, and "##", as in ##[error], anywhere. The caller must already have escaped control
// characters.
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

// InertJSON is InertText for encoded JSON. The result decodes to the same value. Only "##" needs
// escaping, because no line of JSON starts with a colon.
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
		// GitHub's log shows only the message, so the message repeats the file and line.
		fmt.Fprintf(w, "::error %s,title=%s::%s\n", at, f.Code, message.Replace(ui.Line(f.Error())+"\nnext: "+ui.Line(f.Next)))
	}
}
