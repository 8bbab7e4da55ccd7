package scaffold

import (
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const (
	rulesFile = catalog.SharedInstructions
	rulesMark = "<!-- agentflow:begin -->"
)

//go:embed rules.md
var rules string

// addRules adds agentflow's rules to AGENTS.md. It returns Created, Appended or Kept, or "" if the
// rules are not wanted.
func (p project) addRules(wanted func() bool) (action string, err error) {
	switch {
	case strings.Contains(p.text(rulesFile), rulesMark):
		return Kept, nil
	case wanted == nil || !wanted():
		return "", nil
	}
	action, err = Created, create(p.abs(rulesFile), rules)
	if errors.Is(err, fs.ErrExist) {
		action, err = Appended, p.appendRules()
	}
	if _, explained := errors.AsType[finding.Finding](err); err != nil && !explained {
		err = unwritable(rulesFile, err)
	}
	return action, err
}

func (p project) appendRules() error {
	// AGENTS.md is often a link to CLAUDE.md. A link to a script or to .git/config must not be
	// followed.
	target, _, err := fsutil.Resolve(p.abs(rulesFile))
	rel, inside := fsutil.Rel(string(p), target)
	if err != nil || !inside || !strings.EqualFold(filepath.Ext(rel), ".md") {
		return unsuitable("is a link that does not lead to a Markdown file in the workspace")
	}
	root, err := os.OpenRoot(string(p))
	if err != nil {
		return err
	}
	defer root.Close()
	f, _, err := fsutil.OpenRegular(func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		return root.OpenFile(name, flag|os.O_RDWR|os.O_APPEND, mode)
	}, rel)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data)+len(rules) > maxFileBytes || strings.Contains(string(data), "\x00") {
		return unsuitable("is not UTF-8 text of less than 1 MiB")
	}
	if _, err = f.WriteString(section(string(data))); err != nil {
		return errors.Join(err, f.Truncate(int64(len(data))))
	}
	return f.Close()
}

// section returns the rules in the form in which they are appended to the text before: after an
// empty line, and with the same line endings.
func section(before string) string {
	text := rules
	switch unix := strings.ReplaceAll(before, "\r\n", "\n"); {
	case unix == "", strings.HasSuffix(unix, "\n\n"):
	case strings.HasSuffix(unix, "\n"):
		text = "\n" + text
	default:
		text = "\n\n" + text
	}
	if 2*strings.Count(before, "\r\n") > strings.Count(before, "\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

func unsuitable(problem string) error {
	return finding.Finding{
		Code: finding.AgentsFileUnsuitable, Path: rulesFile, Problem: problem + ", so the rules were not added",
		Next: "make it an ordinary text file, then run: agentflow init --agents",
	}
}
