package review

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
)

// The limits on what is shown without --full. A note gives the amount that was left out.
const (
	maxFiles   = 30
	maxLines   = 200
	maxTexts   = 10
	maxRows    = 20
	maxColumns = 600
)

// A page writes the review. It indents all text that comes from the asset, so that no such text can
// pose as a heading.
type page struct {
	w    io.Writer
	full bool
}

func (p page) heading(format string, args ...any) { fmt.Fprintf(p.w, "\n"+format+"\n", args...) }

func (p page) row(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if !p.full && len(line) > maxColumns {
		cut := strings.ToValidUTF8(line[:maxColumns], "")
		line = fmt.Sprintf("%s [%d more bytes; see them with --full]", cut, len(line)-len(cut))
	}
	fmt.Fprintf(p.w, "  %s\n", escapeInvisible(line))
}

// each calls row for each of n rows. Without --full it stops after limit rows, and prints how many
// more there are.
func (p page) each(n, limit int, what string, row func(i int)) {
	for i := range n {
		if !p.full && i == limit {
			p.row("[%d more %s; see them with --full]", n-i, what)
			return
		}
		row(i)
	}
}

// Print writes the review for a terminal. With full, it leaves nothing out.
func (r *Report) Print(w io.Writer, full bool) {
	p := page{w, full}
	fmt.Fprintf(w, "%s (%s, %s)\n", escapeInvisible(r.Name), escapeInvisible(cmp.Or(r.Kind, "unknown kind")), r.State)
	p.row("path    %s", r.Path)
	p.row("origin  %s", r.origin())
	p.row("digest  %s", r.Digest)
	if last := r.input.Last; last != nil && last.Signature != "" {
		p.row("last approved by %s on %s, from %s", last.Reviewer, last.Time.Format(time.DateOnly), cmp.Or(last.Display(), "this project"))
	}
	r.printCapabilities(p)
	switch {
	case r.Since == nil:
		r.printWhole(p)
	case !r.Since.Available:
		p.heading("The earlier content is in neither the store nor Git, so all of it is shown.")
		r.printWhole(p)
	case r.input.Last.Signature == "":
		r.printChanges(p)
		p.heading("The earlier content was only pinned, which anyone can do, so all of it is shown.")
		r.printWhole(p)
	default:
		r.printChanges(p)
	}
	printFindings(p, "Warnings", r.Warnings)
	printFindings(p, "This cannot be approved", r.Findings)
}

func (r *Report) printWhole(p page) {
	r.printFiles(p)
	r.printText(p)
	r.printHidden(p)
}

func (r *Report) origin() string {
	origin := r.input.Origin.Display()
	switch {
	case r.input.Outside:
		return "unknown"
	case origin == "":
		return "none is recorded; it counts as this project's own"
	case r.Edited:
		return origin + ", and edited since it was fetched"
	}
	return origin
}

func (r *Report) printCapabilities(p page) {
	list := func(title string, keep func(Capability) bool, limit int) (n int) {
		var kept []Capability
		for _, c := range r.Capabilities {
			if keep(c) {
				kept = append(kept, c)
			}
		}
		if len(kept) > 0 {
			p.heading("%s", title)
		}
		p.each(len(kept), limit, "of these", func(i int) {
			p.row("%-10s %s  (%s)", kept[i].Kind, kept[i].Value, location(kept[i].File, kept[i].Line))
		})
		return len(kept)
	}
	granted := func(c Capability) bool { return !c.Mention }
	// Capabilities that the reviewer is about to sign for the first time are always shown in full.
	all := len(r.Capabilities)
	if r.Since == nil {
		if list("Capabilities", granted, all) == 0 {
			p.heading("No capabilities: it holds only instructions and data.")
		}
		list("Mentioned in its text", func(c Capability) bool { return c.Mention }, maxRows)
		return
	}
	if list("New capabilities", func(c Capability) bool { return c.New }, all) == 0 {
		p.heading("No new capabilities.")
	}
	list("Capabilities approved before", func(c Capability) bool { return granted(c) && !c.New }, maxRows)
	if len(r.Since.Dropped) > 0 {
		p.heading("Capabilities that are gone")
		p.each(len(r.Since.Dropped), maxRows, "of these", func(i int) { p.row("%s", r.Since.Dropped[i]) })
	}
}

func location(file string, line int) string {
	if line > 0 {
		return fmt.Sprintf("%s:%d", file, line)
	}
	return file
}

func inDependency(path string) bool { return strings.Contains("/"+path, "/node_modules/") }

// ownFirst returns list with the files of dependencies moved to the end, so that they do not push
// the asset's own files past a display limit. own is the number of the asset's own files.
func ownFirst[T any](list []T, path func(T) string) (sorted []T, own int) {
	var rest []T
	for _, v := range list {
		if inDependency(path(v)) {
			rest = append(rest, v)
		} else {
			sorted = append(sorted, v)
		}
	}
	return append(sorted, rest...), len(sorted)
}

func (r *Report) printFiles(p page) {
	files, own := ownFirst(r.input.Tree.Files, func(f filetree.File) string { return f.Path })
	total := 0
	for _, f := range files {
		total += len(f.Data)
	}
	p.heading("Files: %d, with %d bytes", len(files), total)
	p.each(len(files), min(own, maxFiles), "files", func(i int) {
		switch f := files[i]; f.Kind {
		case filetree.Link:
			p.row("%9s  %s -> %s", "link", f.Path, f.Data)
		case filetree.Exec:
			p.row("%9d  %s (executable)", len(f.Data), f.Path)
		default:
			p.row("%9d  %s", len(f.Data), f.Path)
		}
	})
}

// printText prints the text of the entry point and of the first files that grant a capability, such
// as scripts. With --full it prints every text file.
func (r *Report) printText(p page) {
	shown, others := map[string]bool{r.input.Tree.Real(r.Entry): true}, 0
	for _, c := range r.Capabilities {
		if !c.Mention && !inDependency(c.File) && len(shown) < maxTexts {
			shown[c.File] = true
		}
	}
	for _, f := range r.input.Tree.Files {
		switch body, ok := text(f); {
		case f.Kind == filetree.Link, !ok:
		case !p.full && (!shown[f.Path] || inDependency(f.Path)):
			others++
		default:
			all := lines(body)
			p.heading("Text of %s", escapeInvisible(f.Path))
			p.each(len(all), maxLines, "lines", func(i int) { p.row("%4d | %s", i+1, all[i]) })
		}
	}
	if others > 0 {
		p.heading("Text files that an approval covers and are not shown: %d; see them with --full", others)
	}
}

// printHidden prints the lines with invisible or control characters, except in dependencies.
func (r *Report) printHidden(p page) {
	var rows []string
	for _, f := range r.input.Tree.Files {
		if inDependency(f.Path) {
			continue
		}
		body, ok := text(f)
		for i, line := range lines(body) {
			if ok && hasInvisible(line) {
				rows = append(rows, location(f.Path, i+1)+" | "+line)
			}
		}
	}
	if len(rows) > 0 {
		p.heading("Lines with hidden or control characters")
		p.each(len(rows), maxRows, "lines", func(i int) { p.row("%s", rows[i]) })
	}
}

func (r *Report) printChanges(p page) {
	changes, own := ownFirst(r.Since.Changes, func(c Change) string { return c.Path })
	p.heading("Changes since %s", r.Since.Digest)
	// Omit the diffs of dependencies only if many changed. An upgrade changes many files, while
	// tampering usually changes few.
	brief := !p.full && len(changes)-own > maxFiles/3
	p.each(len(changes), own+maxFiles, "changed files of dependencies", func(i int) {
		c := changes[i]
		p.row("%s: %s", c.Path, c.summary())
		if c.Now == "" || brief && i >= own {
			return
		}
		// Keep carriage returns, since they may be the only change.
		diff := strings.Split(strings.TrimSuffix(c.Diff, "\n"), "\n")
		if c.Diff != "" {
			p.each(len(diff), maxLines, "lines", func(i int) { p.row("  | %s", diff[i]) })
		}
	})
	if brief {
		p.row("[the diffs of %d files of dependencies are not shown; see them with --full]", len(changes)-own)
	}
}

func (c Change) summary() string {
	kinds := map[filetree.Kind]string{filetree.Plain: "a plain file", filetree.Exec: "executable", filetree.Link: "a link"}
	summary := "changed"
	switch {
	case c.Now == "":
		return "removed"
	case c.Was == "":
		summary = "added, " + kinds[c.Now]
	case c.Was != c.Now:
		summary = "was " + kinds[c.Was] + ", is now " + kinds[c.Now]
	}
	if c.Binary {
		summary += " (binary)"
	}
	return summary
}

func printFindings(p page, title string, findings finding.List) {
	if len(findings) > 0 {
		p.heading("%s", title)
	}
	p.each(len(findings), maxRows, "of these", func(i int) {
		p.row("%s [%s]", findings[i].Error(), findings[i].Code)
		p.row("  next: %s", findings[i].Next)
	})
}
