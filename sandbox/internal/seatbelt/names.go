package seatbelt

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/view"
)

// Names denies reading the files in one of the user's folders by their names, so that a secret which
// the user creates during the run is hidden from the start. Any deeper entry of the view overrides it.
type Names struct {
	Root string
	// Writable are the folders at or beneath Root that both the user and commands write. A profile
	// cannot tell who made a file. So a command may create such a file there, but cannot read, rename
	// or remove it.
	Writable []string
	// Patterns work like those of .gitignore, but ignore case. One that ends with a slash matches all
	// the files in such a folder, and any other only regular files.
	Patterns []string
	// Shown are the files and folders to which the patterns do not apply.
	Shown []string
}

const (
	// maxPatternBytes keeps a pattern's expression below the length of Seatbelt's strings.
	maxPatternBytes = 800
	// patternsPerRule keeps a rule's compiled form small.
	patternsPerRule = 16
	// An expression ends in one of these. Editors keep a file's previous version under its name and a tilde.
	fileEnd, folderEnd = "~?$", "/"
	regularFile        = "(vnode-type REGULAR-FILE)"
)

// A patternRun is a sequence of patterns that all hide, or all reveal.
type patternRun struct {
	reveals     bool
	expressions []string
}

func (n Names) runs() (runs []patternRun) {
	for _, pattern := range n.Patterns {
		glob, reveals := strings.CutPrefix(pattern, "!")
		expression, exact := nameExpression(glob, n.Root)
		if !exact && !reveals {
			continue // An expression that is too wide must not hide a file that preflight has shown.
		}
		if last := len(runs) - 1; last < 0 || runs[last].reveals != reveals || len(runs[last].expressions) == patternsPerRule {
			runs = append(runs, patternRun{reveals: reveals})
		}
		runs[len(runs)-1].add(expression)
	}
	return runs
}

// add adds an expression. Those for a single name are joined, since the kernel tries each in turn.
func (r *patternRun) add(expression string) {
	for _, end := range []string{fileEnd, folderEnd} {
		name, ends := strings.CutSuffix(expression, end)
		if name, starts := strings.CutPrefix(name, "/"); ends && starts && name != "" && !strings.Contains(strings.ReplaceAll(name, "[^/]", ""), "/") {
			i := slices.IndexFunc(r.expressions, func(e string) bool {
				return strings.HasPrefix(e, "/(") && strings.HasSuffix(e, ")"+end) && len(e)+len(name) < maxPatternBytes
			})
			if i >= 0 {
				r.expressions[i] = "/(" + name + "|" + r.expressions[i][len("/("):]
				return
			}
			expression = "/(" + name + ")" + end
			break
		}
	}
	r.expressions = append(r.expressions, expression)
}

func regexes(expressions []string) (filters []filter) {
	for _, e := range expressions {
		filters = append(filters, fixed(`(regex #"`+e+`")`))
	}
	return filters
}

// denyNames writes the rules for the roots and the writable folders whose depth is d.
func (w *writer) denyNames(all []Names, v view.View, d int) {
	for _, n := range all {
		if depth(n.Root) == d && v.AccessAt(n.Root) == view.Read {
			w.byPatterns(n.runs(), readOps+" "+cloneOp, w.path("subpath", n.Root))
		}
		writable := slices.DeleteFunc(slices.Clone(n.Writable), func(p string) bool { return depth(p) != d || v.AccessAt(p) != view.Write })
		for some := range slices.Chunk(writable, 16) {
			w.byPatterns(n.runs(), readOps+" file-link "+cloneOp, wrap("require-any", w.paths("subpath", some)...))
			w.keepNames(n, some)
		}
	}
}

// byPatterns denies and allows ops within scope. As in a profile, the last pattern that matches decides.
func (w *writer) byPatterns(runs []patternRun, ops string, scope filter) {
	for _, run := range runs {
		rule := w.deny
		if run.reveals {
			rule = w.allow
		}
		rule(ops, wrap("require-all", scope, fixed(regularFile), wrap("require-any", regexes(run.expressions)...)))
	}
}

// keepNames denies renaming what the patterns hide in writable folders, which would reveal it. Its
// exceptions cannot be later rules: allowing this one operation would outrank the protected paths.
func (w *writer) keepNames(n Names, writable []string) {
	var exempt []filter
	size := 0
	for _, p := range n.Shown { // Those that do not fit can be read and written, but not removed.
		if size < maxRuleBytes && checkPath(p) == nil && fsutil.WithinAny(writable, p) {
			exempt, size = append(exempt, w.path("subpath", p)), size+len(p)
		}
	}
	for _, run := range slices.Backward(n.runs()) {
		var matching []filter
		var files []string
		for _, e := range run.expressions {
			if folder, ok := strings.CutSuffix(e, folderEnd); ok {
				matching = append(matching, regexes([]string{e, folder + "$"})...)
			} else {
				files = append(files, e)
			}
		}
		if len(files) > 0 {
			matching = append(matching, wrap("require-all", fixed(regularFile), wrap("require-any", regexes(files)...)))
		}
		if run.reveals {
			exempt = append(exempt, matching...)
			continue
		}
		conditions := []filter{wrap("require-any", w.paths("subpath", writable)...), wrap("require-any", matching...)}
		w.deny("file-write-unlink", wrap("require-all", append(conditions, wrapEach("require-not", exempt)...)...))
	}
}

// shownByName returns the paths that are exempt from the patterns, by their depth.
func shownByName(all []Names, v view.View) map[int][]view.Entry {
	byDepth := map[int][]view.Entry{}
	for _, n := range all {
		for _, p := range n.Shown {
			if _, own := v.Find(p); !own && v.AccessAt(p) != view.Hidden && checkPath(p) == nil {
				byDepth[depth(p)] = append(byDepth[depth(p)], view.Entry{Path: p, Access: v.AccessAt(p), Kind: view.Folder})
			}
		}
	}
	return byDepth
}

// nameExpression returns a regular expression for the files beneath root that glob matches. If it
// is not exact, it matches more. Only letters, digits and a few signs of glob reach the expression,
// so no pattern can change the meaning of the profile.
func nameExpression(glob, root string) (expression string, exact bool) {
	glob, folder := strings.CutSuffix(glob, "/")
	rest, anywhere := strings.CutPrefix(glob, "**/")
	anywhere = anywhere || !strings.Contains(glob, "/")
	var b strings.Builder
	exact = true
	for part := range strings.SplitSeq(strings.TrimPrefix(rest, "/"), "/") {
		text, ok := partExpression(part)
		b.WriteString(text)
		exact = exact && ok
	}
	end := fileEnd
	if folder {
		end = folderEnd
	}
	expression = b.String() + end
	// Most patterns need no anchor, and one without it compiles to less.
	switch above := "^" + strings.Repeat("/[^/]+", depth(root)); {
	case !anywhere:
		expression = above + expression
	case strings.Contains(rest, "/") || folder && regexp.MustCompile(expression).MatchString(root+"/"):
		expression = above + "(/[^/]+)*" + expression
	}
	if len(expression) > maxPatternBytes {
		return "/[^/]*" + end, false
	}
	return expression, exact
}

// partExpression translates one component of a glob, with the slash before it.
func partExpression(part string) (expression string, exact bool) {
	if part == "**" {
		return "(/[^/]+)*", true
	}
	var b strings.Builder
	b.WriteByte('/')
	exact = true
	for _, r := range part {
		switch {
		case r == '*':
			b.WriteString("[^/]*")
		case r == '?':
			b.WriteString("[^/]")
		case r > unicode.MaxASCII: // The disk may spell it as a letter and an accent.
			b.WriteString("[^/]+")
			exact = false
		case unicode.IsLetter(r):
			b.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + "]")
		case unicode.IsDigit(r), strings.ContainsRune("_- @=,~", r):
			b.WriteRune(r)
		case r == '.', r == '+':
			b.WriteString("[" + string(r) + "]")
		default:
			return b.String() + "[^/]*", false
		}
	}
	return b.String(), exact
}
