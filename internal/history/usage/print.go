package usage

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"agentflow/internal/base/ui"
)

const (
	unknown  = "unknown"
	barWidth = 5
)

// Print writes two small tables for each class: what came of the runs, and what a run took.
func (r Report) Print(w io.Writer) {
	if len(r.Classes) == 0 {
		fmt.Fprintln(w, "No runs to report.")
		return
	}
	for _, c := range r.Classes {
		fmt.Fprintf(w, "class %s\n", ui.Line(c.Class))
		c.table(w, "OUTCOMES\tRUNS\tRETRIES\tEVIDENCE\tCHANGES ACCEPTED\tFINDINGS ACCEPTED", Row.outcomes)
		longest := 0.0
		for _, row := range c.Rows {
			longest = max(longest, row.Seconds.mean())
		}
		c.table(w, "MEAN PER RUN\tTIME\tINPUT\tCACHED\tOUTPUT\tLIST PRICE", func(row Row) []string { return row.means(longest) })
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, "Compare rows only within a class. (n=N) marks a figure that is known for only N of the runs.")
	fmt.Fprintln(w, r.Note)
}

func (c Class) table(w io.Writer, heading string, cells func(Row) []string) {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "  "+heading)
	for _, row := range c.Rows {
		name := row.Provider
		if name != "command" {
			name += " " + cmp.Or(row.Model, "(default)")
		}
		fmt.Fprintf(t, "  %s\t%s\n", ui.Line(name), strings.Join(cells(row), "\t"))
	}
	_ = t.Flush() // As for any other line of a result.
}

func (r Row) outcomes() []string {
	return []string{
		fmt.Sprint(r.Runs), fmt.Sprint(r.Retries), share(float64(r.Evidence), float64(r.Runs)),
		r.AcceptedChanges.cell(func(total float64) string { return share(total, float64(r.AcceptedChanges.Known)) }),
		r.AcceptedFindings.cell(func(total float64) string { return share(total, *r.Findings.Total) }),
	}
}

func (r Row) means(longest float64) []string {
	mean := func(f Figure, spell func(float64) string) string {
		return f.cell(func(float64) string { return spell(f.mean()) })
	}
	return []string{
		mean(r.Seconds, func(s float64) string { return bar(s, longest) + " " + duration(s) }),
		mean(r.InputTokens, count), mean(r.CachedTokens, count), mean(r.OutputTokens, count), mean(r.CostUSD, dollars),
	}
}

func (f Figure) mean() float64 {
	if f.Total == nil {
		return 0
	}
	return *f.Total / float64(f.Known)
}

func (f Figure) cell(spell func(total float64) string) string {
	switch {
	case f.Known+f.Unknown == 0:
		return "-"
	case f.Known == 0:
		return unknown
	case f.Unknown > 0:
		return fmt.Sprintf("%s (n=%d)", spell(*f.Total), f.Known)
	}
	return spell(*f.Total)
}

func share(part, whole float64) string {
	return fmt.Sprintf("%s %.0f/%.0f", bar(part, whole), part, whole)
}

// bar draws part/whole as a bar. The bar is empty only if part is zero, and full only if part reaches
// whole.
func bar(part, whole float64) string {
	filled := 0
	if part >= whole && part > 0 {
		filled = barWidth
	} else if part > 0 {
		filled = min(max(int(math.Round(barWidth*part/whole)), 1), barWidth-1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func count(n float64) string {
	switch {
	case n >= 999_950:
		return fmt.Sprintf("%.1fM", n/1e6)
	case n >= 999.5:
		return fmt.Sprintf("%.1fk", n/1e3)
	}
	return fmt.Sprintf("%.0f", n)
}

func dollars(n float64) string {
	if n < 0.01 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", n)
}
