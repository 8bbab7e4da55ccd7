package launcher

import (
	"cmp"
	"fmt"
	"strings"

	"agentflow/internal/ui"
)

// brief is all that a worker is told. It holds nothing of an earlier
// conversation, and quotes the task's text so that none can pose as ours.
func (l *launch) brief() string {
	var b strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&b, "\n## %s\n\n%s\n", title, body)
		}
	}
	if t := l.task; t != nil {
		fmt.Fprintf(&b, "# Task %s: %s\n", ui.Line(t.ID), ui.Line(t.Title))
		section("Description", quoted(t.Description))
		section("Acceptance criteria", quoted(t.Acceptance))
	} else {
		b.WriteString("# Brief\n")
	}
	section("Request", quoted(l.Prompt))
	ownership := "You may change nothing in the workspace."
	if len(l.place.Write) > 0 {
		ownership = "You may change only these paths. Git's files and agent configuration stay read-only; do not commit.\n\n" + bullets(l.place.Write)
	}
	section("Ownership", "Your role is "+l.job.Role+". "+ownership)
	section("Scratch paths, which are thrown away", bullets(l.place.Scratch))
	var inputs, skills []string
	for _, in := range l.job.Inputs {
		inputs = append(inputs, fmt.Sprintf("%s (%d bytes)", in.Path, in.Size))
	}
	for _, skill := range l.job.Skills {
		skills = append(skills, skill.Name+": "+skill.Path+"/SKILL.md")
	}
	section("Inputs", bullets(inputs))
	section("Skills", bullets(skills))
	section("Checks that must pass afterwards", bullets(l.job.Checks))
	section("Network", cmp.Or(bullets(l.networkEntries()), "You have none."))
	section("When you stop", fmt.Sprintf("You have %s, and nobody can answer questions. As your last step, run one of these in the shell;"+
		" without it the work does not count as done.\n\n"+
		"    agentflow report done --summary TEXT --risks TEXT\n"+
		"    agentflow report blocked --reason TEXT --next TEXT", l.job.Deadline))
	return b.String()
}

func quoted(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(ui.Text(text), "\n", "\n> ")
}

func bullets(items []string) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = "- " + ui.Line(item)
	}
	return strings.Join(lines, "\n")
}
