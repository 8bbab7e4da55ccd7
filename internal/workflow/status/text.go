package status

import (
	"fmt"
	"io"
	"strings"

	"agentflow/internal/base/ui"
)

// Print writes the status for a terminal.
func (s *Status) Print(w io.Writer) {
	s.printNeeds(w)
	s.printRunning(w)
	s.printTree(w)
}

func (s *Status) printNeeds(w io.Writer) {
	switch {
	case len(s.Needs) > 0:
		fmt.Fprintf(w, "Needs you (%d)\n", len(s.Needs))
	case s.NoStore != "":
		fmt.Fprintln(w, "Nothing on this machine needs you.")
	case s.Root != "":
		fmt.Fprintf(w, "Nothing under %s needs you.\n", ui.Line(s.Root))
	default:
		fmt.Fprintln(w, "Nothing needs you.")
	}
	if s.Outside > 0 {
		fmt.Fprintln(w, s.outsideRoot())
	}
	for _, g := range groups(s.Needs) {
		fmt.Fprintf(w, "\n%s\n", g.heading)
		for _, e := range g.entries {
			fmt.Fprintf(w, "  %s\n", titled(e.Title, e.ID))
			printFacts(w, [][2]string{{"project", e.Project}, {"owner", e.Owner}, {"reason", cut(e.Reason, longestWhy)}})
			printFacts(w, e.facts)
			if e.Command == "" {
				printFacts(w, [][2]string{{"next", e.Next}})
			} else {
				printFacts(w, [][2]string{{"next", cut(e.Next, longestWhy) + ":"}})
				fmt.Fprintf(w, "%15s%s\n", "", ui.Line(e.Command))
			}
		}
		if g.more > 0 {
			fmt.Fprintf(w, "  and %d more; name a ROOT, or add --json\n", g.more)
		}
	}
}

func (s *Status) printRunning(w io.Writer) {
	if len(s.Running) == 0 {
		fmt.Fprintln(w, "\nNothing is running.")
		return
	}
	fmt.Fprintf(w, "\nRunning (%d)\n", len(s.Running))
	for _, a := range s.Running[:min(maxRunning, len(s.Running))] {
		fmt.Fprintf(w, "  %s: %s, %s\n", titled(a.Title, a.ID), cut(a.Owner, longestTitle), a.where())
		printFacts(w, [][2]string{{"project", a.Project}})
		printFacts(w, a.facts)
	}
	if more := len(s.Running) - maxRunning; more > 0 {
		fmt.Fprintf(w, "  and %d more; name a ROOT, or add --json\n", more)
	}
}

func (s *Status) printTree(w io.Writer) {
	switch {
	case len(s.Projects) > 0:
		fmt.Fprintf(w, "\nProjects (%d)\n", len(s.Projects))
		for _, p := range s.Projects {
			fmt.Fprintf(w, "  %s: %d of %d closed\n", ui.Line(p.Workspace), p.Closed, p.Total)
		}
		return
	case s.NoStore != "":
		fmt.Fprintf(w, "\nNo tasks were read: %s.\n", ui.Line(s.NoStore))
		return
	case len(s.Tasks) == 0:
		fmt.Fprintln(w, "\nThe store has no tasks.")
		return
	}
	fmt.Fprintf(w, "\nWork (%s)\n", s.progress())
	shown, leftOut := outline(s.Tasks)
	for _, t := range shown {
		fmt.Fprintf(w, "%s%s: %s\n", strings.Repeat("  ", t.depth+1), titled(t.Title, t.ID), ui.Line(s.remarks(t)))
		if !t.inEntry {
			printFactsAt(w, t.depth+2, t.results())
		}
	}
	if leftOut != "" {
		fmt.Fprintf(w, "  %s Name a ROOT, or add --json.\n", leftOut)
	}
}

func titled(title, id string) string {
	if id == "" {
		return cut(title, longestTitle)
	}
	return fmt.Sprintf("%s (%s)", cut(title, longestTitle), ui.Line(id))
}

func printFacts(w io.Writer, facts [][2]string) { printFactsAt(w, 2, facts) }

func printFactsAt(w io.Writer, depth int, facts [][2]string) {
	for _, f := range facts {
		if f[1] != "" {
			fmt.Fprintf(w, "%s%-10s %s\n", strings.Repeat("  ", depth), f[0]+":", ui.Line(f[1]))
		}
	}
}
