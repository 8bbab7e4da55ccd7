package history

import (
	"fmt"
	"io"
	"strings"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/history/sources"
)

// maxListed bounds a list that is printed for people.
const maxListed = 20

func printField(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-11s %s\n", name+":", ui.Line(strings.Join(strings.Fields(value), " ")))
	}
}

// printExact is like printField, but keeps white space, which matters in a path or a command.
func printExact(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-11s %s\n", name+":", ui.Line(value))
	}
}

func joined(marks []sources.Mark) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(marks), "[]"), " ", ", ")
}

func (r Result) printHead(w io.Writer) {
	about := []string{r.Modified.Local().Format("2006-01-02 15:04")}
	if r.State != "" {
		about = append(about, string(r.State))
	} else if r.Changed {
		about = append(about, "changed")
	}
	about = append(about, string(r.Freshness), r.Privacy+" only")
	fmt.Fprintf(w, "%s  (%s)\n", ui.Line(ui.Word(r.Locator)), strings.Join(about, ", "))
	printExact(w, "origin", r.Origin)
}

// Print writes each result in brief.
func (f Found) Print(w io.Writer) {
	for _, r := range f.Results {
		r.printHead(w)
		if r.Summary == nil {
			continue
		}
		shown := 0
		for _, part := range r.Summary.Fields() {
			if text := []rune(strings.Join(part.Texts, "; ")); len(text) > 0 && shown < 2 {
				shown++
				if len(text) > 200 {
					text = append(text[:200], '…')
				}
				printField(w, part.Name, string(text))
			}
		}
	}
}

// Print writes all that is known of a source.
func (d Details) Print(w io.Writer) {
	d.printHead(w)
	printExact(w, "file", d.Path)
	var command []string
	if d.Dir != "" && d.Provider != sources.VSCode && d.Provider != sources.Agentflow {
		command = []string{"cd", ui.Word(d.Dir), "&&"}
	}
	for _, word := range d.Resume {
		command = append(command, ui.Word(word))
	}
	printExact(w, "workspace", d.Dir)
	printExact(w, "resume", strings.Join(command, " "))
	printField(w, "parent", d.Parent)
	printField(w, "marks", joined(d.Marks))
	if d.Summary == nil {
		return
	}
	printField(w, "summary", fmt.Sprintf("by %s, %s", d.SummarizedBy, d.SummarizedAt.Local().Format(time.DateOnly)))
	for _, part := range d.Summary.Fields() {
		for _, text := range part.Texts {
			printField(w, part.Name, text)
		}
	}
}

// Print writes the counts, the watched files that changed, and the sources with marks.
func (r Report) Print(w io.Writer) {
	fmt.Fprintf(w, "%d indexed: %d added, %d changed, %d unchanged; %d deleted", r.Sources, r.Added, r.Changed, r.Unchanged, r.Deleted)
	if r.Unreachable > 0 {
		fmt.Fprintf(w, "; %d out of reach, and kept", r.Unreachable)
	}
	fmt.Fprintln(w)
	for _, c := range r.Watched {
		printExact(w, c.Change, ui.Word(c.Locator))
	}
	for i, m := range r.Marked {
		if i == maxListed {
			printField(w, "marked", fmt.Sprintf("%d more, which --json lists", len(r.Marked)-i))
			break
		}
		printExact(w, "marked", ui.Word(m.Locator)+" ("+joined(m.Marks)+")")
	}
}
