package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/status/markdown"
)

// Mermaid draws at most 500 edges and 50,000 characters. These limits and maxRows keep a diagram
// within both, even if every character of a title is escaped.
const maxEdges, longestLabel = 150, 40

// Markdown returns the status as a section for a Markdown file. The section has no time of day, so it
// changes only when the status does. It only counts other projects' entries, and runs without a task.
func (s *Status) Markdown() string {
	var b strings.Builder
	b.WriteString("\n### Needs you\n\n")
	s.writeNeeds(&b)
	b.WriteString("\n### Running\n\n")
	s.writeRunning(&b)
	b.WriteString("\n### Work\n\n")
	s.writeTree(&b)
	return b.String() + "\n"
}

func (s *Status) writeNeeds(b *strings.Builder) {
	needs := slices.DeleteFunc(slices.Clone(s.Needs), func(e Entry) bool { return e.private })
	switch others := len(s.Needs) - len(needs); {
	case others > 0 && s.NoStore != "":
		fmt.Fprintf(b, "Entries of other projects and runs on this machine that need you: %d. See `agentflow status`.\n", others)
	case others > 0:
		fmt.Fprintf(b, "Other runs on this machine that need you: %d. See `agentflow status`.\n", others)
	case s.NoStore != "" && len(needs) == 0:
		b.WriteString("Nothing on this machine.\n")
	case s.Root != "" && len(needs) == 0:
		fmt.Fprintf(b, "Nothing under %s.\n", markdown.Text(s.Root))
	case len(needs) == 0:
		b.WriteString("Nothing.\n")
	default:
		fmt.Fprintf(b, "%d in all.\n", len(needs))
	}
	if s.Outside > 0 {
		b.WriteString(s.outsideRoot() + "\n")
	}
	for _, g := range groups(needs) {
		fmt.Fprintf(b, "\n#### %s\n\n", g.heading)
		for _, e := range g.entries {
			fmt.Fprintf(b, "- %s\n  - Owner: %s\n  - Reason: %s\n  - Next: %s", bold(e.Title, e.ID),
				markdown.Text(cut(e.Owner, longestTitle)), markdown.Text(cut(e.Reason, longestWhy)), markdown.Text(cut(e.Next, longestWhy)))
			if e.Command != "" {
				b.WriteString(": " + markdown.Code(e.Command))
			}
			b.WriteString("\n")
		}
		if g.more > 0 {
			fmt.Fprintf(b, "- and %d more\n", g.more)
		}
	}
}

func (s *Status) writeRunning(b *strings.Builder) {
	running := slices.DeleteFunc(slices.Clone(s.Running), func(a Active) bool { return a.private })
	if others := len(s.Running) - len(running); s.NoStore != "" && others > 0 {
		fmt.Fprintf(b, "Running in other projects, or without a task: %d.\n", others)
	} else if len(running) == 0 {
		b.WriteString("No task.\n")
	}
	for _, a := range running[:min(maxRunning, len(running))] {
		fmt.Fprintf(b, "- %s: %s, %s\n", bold(a.Title, a.ID), markdown.Text(cut(a.Owner, longestTitle)), a.where())
	}
	if more := len(running) - maxRunning; more > 0 {
		fmt.Fprintf(b, "- and %d more\n", more)
	}
}

func (s *Status) writeTree(b *strings.Builder) {
	if len(s.Projects) > 0 {
		fmt.Fprintf(b, "%s. Projects on this machine: %d.\n", s.progress(), len(s.Projects))
		return
	}
	if s.NoStore != "" {
		fmt.Fprintf(b, "No tasks were read: %s.\n", markdown.Text(s.NoStore))
		return
	}
	shown, leftOut := outline(s.Tasks)
	b.WriteString(strings.TrimSpace(s.progress()+". "+leftOut) + "\n")
	if len(shown) == 0 {
		return
	}
	b.WriteString("\n")
	for _, t := range shown {
		fmt.Fprintf(b, "%s- %s: %s\n", strings.Repeat("  ", t.depth), bold(t.Title, t.ID), markdown.Text(s.remarks(t)))
	}
	b.WriteString("\n```mermaid\n" + mermaid(shown) + "```\n")
}

// bold returns the escaped title in bold, followed by the id. The asterisks also keep the title from
// starting a line, where it could be read as markup.
func bold(title, id string) string {
	text := "**" + cmp.Or(markdown.Text(cut(title, longestTitle)), "untitled") + "**"
	if id == "" {
		return text
	}
	return text + " (" + markdown.Text(id) + ")"
}

// mermaid returns a flowchart of the tasks. A dotted line joins a parent to each child, and an arrow
// leads from a blocker to its dependent. Nodes are numbered, because an id could be a Mermaid keyword.
func mermaid(tasks []Task) string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	classes := map[task.Status]string{needsYou: "needs", Running: "running", explain.Ready: "ready", task.Closed: "closed"}
	number := map[string]int{}
	for at, t := range tasks {
		number[t.ID] = at + 1
		fmt.Fprintf(&b, "  n%d[\"%s<br>%s\"]:::%s\n", at+1,
			markdown.Label(cut(t.Title, longestLabel)), markdown.Label(cut(t.stateText(), longestLabel)), cmp.Or(classes[t.State], "other"))
	}
	var edges []string
	for _, t := range tasks {
		if number[t.Parent] > 0 {
			edges = append(edges, fmt.Sprintf("  n%d -.- n%d\n", number[t.Parent], number[t.ID]))
		}
	}
	for _, t := range tasks {
		for _, id := range t.after {
			if number[id] > 0 {
				edges = append(edges, fmt.Sprintf("  n%d --> n%d\n", number[id], number[t.ID]))
			}
		}
	}
	b.WriteString(strings.Join(edges[:min(maxEdges, len(edges))], ""))
	if len(edges) > maxEdges {
		fmt.Fprintf(&b, "  more[\"%d more arrows are not drawn\"]:::other\n", len(edges)-maxEdges)
	}
	for _, class := range [][2]string{{"needs", "ffd8cc"}, {"running", "cfe5ff"}, {"ready", "fff3bf"}, {"closed", "d6f0d6"}, {"other", "eeeeee"}} {
		fmt.Fprintf(&b, "  classDef %s fill:#%s,stroke:#888888,color:#111111\n", class[0], class[1])
	}
	return b.String()
}
