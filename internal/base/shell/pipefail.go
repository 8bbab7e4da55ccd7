package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Pipefail returns a script for any POSIX shell that does what script does, except that a pipeline
// has the status of its last part that failed. A part that SIGPIPE ended has not failed, unless it
// is the pipeline's end. So `false | cat` fails, and `yes | head` passes.
//
// `set -o pipefail` cannot do this: dash lacks it, and it fails `yes | head`. So text is added
// around each part, which reports the part's status on a spare file descriptor. Nothing is removed
// and no line is added, so the shell's messages keep their line numbers. A script with no pipeline
// is returned as it is.
func Pipefail(script string) (string, error) {
	r := rewriter{spare: spareDescriptors(script)}
	additions, err := r.rewrite(script, 0, true)
	if err != nil || len(additions) == 0 {
		return script, err
	}
	var b strings.Builder
	done := 0
	for _, a := range additions {
		b.WriteString(script[done:a.offset])
		b.WriteString(a.text)
		done = a.offset
	}
	b.WriteString(script[done:])
	if _, err := parse(b.String(), 0); errors.Is(err, errTooLong) {
		return "", err
	} else if err != nil {
		return "", errors.New("its pipelines are written in a way that agentflow cannot follow")
	}
	return b.String(), nil
}

// The text that is added. STATUS and STDOUT stand for two spare file descriptors. The text has no
// backslash or backquote, so it means the same inside backquotes and here-documents.
//
// `A | B` becomes, in outline:
//
//	{ (exec STATUS>&1 >&STDOUT; (report 1; (A)) | (report 2; (B))) | collect 2; } STDOUT>&1
//
// These details keep the script's meaning:
//   - A part reports from an EXIT trap, since `A || report` would turn `set -e` off inside A.
//     The trap is named 0, since `xargs -I X` would rewrite the word EXIT.
//   - STATUS is opened with `exec`, since BusyBox undoes other redirections before it runs that trap.
//   - _af_open and _af_part return the status that they get, so that `$?` in A is as it was.
//   - _af_collect counts the reports, so a part that was killed before it could report has failed.
//   - The last command is a simple one, since bash 3.2 applies `set -e` to no other kind.
const (
	functions = `_af_report() { echo "$1 $?" >&STATUS; }; ` +
		`_af_part() { trap "{ _af_report $1; } 2>/dev/null" 0; return "$2"; }; ` +
		`_af_open() { exec STATUS>&1 >&STDOUT STDOUT>&-; return "$1"; }; ` +
		`_af_return() { return "$1"; }; ` +
		`_af_collect() ( IFS=" " _af_left=$1 _af_at=-1 _af_status=0; while [ $_af_left != 0 ]; do ` +
		`read -r _af_n _af_s || exit 137; _af_left=$((_af_left - 1)); ` +
		`if [ $_af_s = 141 ]; then [ $_af_n = $1 ] || continue; _af_n=0; fi; ` +
		`if [ $_af_s != 0 ] && [ $_af_n -gt $_af_at ]; then _af_at=$_af_n _af_status=$_af_s; fi; ` +
		`done; exit $_af_status ); `
	beforePipeline = `{ ( { _af_open $? && :; } 2>/dev/null; `
	beforePart     = `( { _af_part %d $? && :; } 2>/dev/null; ( `
	afterPart      = ` ) STATUS>&- ) `
	afterPipeline  = `) | { _af_collect %d; } 2>/dev/null; { _af_return $?; } 2>/dev/null; } STDOUT>&1 `
)

// spareDescriptors returns the file descriptors that script does not seem to use. dash has none
// above 9. Those that programs favour come last.
func spareDescriptors(script string) []string {
	return slices.DeleteFunc(strings.Fields("7 6 8 5 4 9 3"), func(fd string) bool {
		return slices.ContainsFunc([]string{fd + ">", fd + "<", "&" + fd, "& " + fd, "/fd/" + fd}, func(use string) bool {
			return strings.Contains(script, use)
		})
	})
}

// An addition is text to insert at an offset of a script.
type addition struct {
	offset int
	text   string
}

type rewriter struct{ spare []string }

// rewrite returns the additions for a script, in order. If the script starts a new shell, they
// include the functions that they call.
func (r rewriter) rewrite(source string, depth int, newShell bool) (all []addition, err error) {
	file, err := parse(source, depth)
	if err != nil {
		return nil, err
	}
	var own []addition
	keepsPipelines := readsLaterStatus(source)
	followed := map[*syntax.Stmt]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if !followed[node] && !isList(node) && !keepsPipelines {
				own = append(own, wrap(partsOf(node, extentOf(node), followed, nil))...)
			}
		case *syntax.CallExpr:
			inner, innerErr := r.rewriteInner(source, node, depth)
			all, err = append(all, inner...), cmp.Or(err, innerErr)
		}
		return err == nil
	})
	// An inner script can end where a part ends, and its additions must then come first.
	all = append(all, own...)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	if len(r.spare) < 2 {
		return nil, errors.New("it has a pipeline, which needs two of the file descriptors 3 to 9 to be unused")
	}
	if newShell {
		all = slices.Insert(all, 0, addition{0, functions})
	}
	descriptors := strings.NewReplacer("STATUS", r.spare[0], "STDOUT", r.spare[1])
	for i := range all {
		all[i].text = descriptors.Replace(all[i].text)
	}
	slices.SortStableFunc(all, func(a, b addition) int { return cmp.Compare(a.offset, b.offset) })
	return all, nil
}

// rewriteInner returns the additions for the script that a command holds as text, quoted to fit
// where they go.
func (r rewriter) rewriteInner(source string, call *syntax.CallExpr, depth int) ([]addition, error) {
	inner, newShell := innerScript(source, call)
	if inner == nil {
		return nil, nil
	}
	all, err := r.rewrite(string(inner.text), depth+1, newShell)
	if err != nil {
		return nil, fmt.Errorf("in the script on line %d: %w", call.Pos().Line(), err)
	}
	for i, a := range all {
		at, text := inner.places[a.offset], strings.ReplaceAll(a.text, `'`, `'"'"'`)
		switch at.quote {
		case 0:
			text = `'` + text + `'`
		case '"':
			text = `"'` + text + `'"`
		}
		all[i] = addition{at.offset, text}
	}
	return all, nil
}

// readsLaterStatus reports whether a bash script reads the status of a pipeline's second or later
// part. Its pipelines must stay as they are, since the rewriting leaves PIPESTATUS one element.
func readsLaterStatus(source string) bool {
	return slices.ContainsFunc(strings.Split(source, "${PIPESTATUS[")[1:], func(index string) bool {
		return strings.IndexAny(index, "0@*") != 0
	})
}

// isList reports whether stmt is two pipelines joined by && or ||.
func isList(stmt *syntax.Stmt) bool {
	cmd, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt)
}

// An extent is a range of offsets in a script.
type extent struct{ start, end int }

// extentOf returns where a statement is written, without its `!`, its `;` or `&`, and the bodies
// of its here-documents.
func extentOf(stmt *syntax.Stmt) extent {
	e := extent{start: maxScript}
	include := func(start, end int) { e = extent{min(e.start, start), max(e.end, end)} }
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		include(extentOf(cmd.X).start, extentOf(cmd.Y).end)
	case *syntax.FuncDecl:
		include(offset(cmd.Pos()), extentOf(cmd.Body).end)
	case *syntax.TimeClause:
		include(offset(cmd.Pos()), offset(cmd.Pos())+len("time"))
		if cmd.Stmt != nil {
			include(e.start, extentOf(cmd.Stmt).end)
		}
	default:
		include(offset(cmd.Pos()), offset(cmd.End()))
	}
	for _, r := range stmt.Redirs {
		include(offset(r.Pos()), offset(r.Word.End()))
	}
	return e
}

// partsOf appends the parts of the pipeline that stmt is, and marks the statements that it passes
// through. A statement that is no pipeline is one part.
func partsOf(stmt *syntax.Stmt, whole extent, followed map[*syntax.Stmt]bool, parts []extent) []extent {
	followed[stmt] = true
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			parts = partsOf(cmd.X, extent{whole.start, offset(cmd.OpPos)}, followed, parts)
			return partsOf(cmd.Y, extent{extentOf(cmd.Y).start, whole.end}, followed, parts)
		}
	case *syntax.TimeClause:
		// In dash, time is a program, so it must stay with the command that follows it.
		if cmd.Stmt != nil {
			return partsOf(cmd.Stmt, whole, followed, parts)
		}
	}
	return append(parts, whole)
}

// wrap returns the additions for a pipeline.
func wrap(parts []extent) []addition {
	if len(parts) < 2 {
		return nil
	}
	all := []addition{{parts[0].start, beforePipeline}}
	for i, part := range parts {
		all = append(all, addition{part.start, fmt.Sprintf(beforePart, i+1)}, addition{part.end, afterPart})
	}
	return append(all, addition{parts[len(parts)-1].end, fmt.Sprintf(afterPipeline, len(parts))})
}
