package seatbelt

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"agentflow/sandbox/internal/view"
)

// Names denies reading the files in a read-only folder by their names, so that a secret which the
// user creates during the run is hidden from the start. Any deeper entry of the view overrides it.
type Names struct {
	Root string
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
	patternsPerRule = 64
)

// denyNames writes the rules of each Names whose root has depth d.
func (w *writer) denyNames(all []Names, v view.View, d int) {
	for _, n := range all {
		if depth(n.Root) != d || v.AccessAt(n.Root) != view.Read {
			continue
		}
		// As in the profile, the last pattern that matches decides.
		var run []filter
		var revealing bool
		flush := func() {
			rule := w.deny
			if revealing {
				rule = w.allow
			}
			for some := range slices.Chunk(run, patternsPerRule) {
				rule(readOps+" "+cloneOp, wrap("require-all", w.path("subpath", n.Root), fixed("(vnode-type REGULAR-FILE)"), wrap("require-any", some...)))
			}
			run = nil
		}
		for _, pattern := range n.Patterns {
			glob, reveals := strings.CutPrefix(pattern, "!")
			if reveals != revealing {
				flush()
				revealing = reveals
			}
			// An expression that is too wide must not hide a file that preflight has shown.
			if expression, exact := nameExpression(glob, n.Root); exact || reveals {
				run = append(run, fixed(`(regex #"`+expression+`")`))
			}
		}
		flush()
	}
}

// shownByName returns the paths that are exempt from the patterns, by their depth.
func shownByName(all []Names, v view.View) map[int][]string {
	byDepth := map[int][]string{}
	for _, n := range all {
		for _, p := range n.Shown {
			if _, own := v.Find(p); !own && v.AccessAt(p) == view.Read && checkPath(p) == nil {
				byDepth[depth(p)] = append(byDepth[depth(p)], p)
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
	end := "~?$" // Editors keep the previous version under that name.
	if folder {
		end = "/"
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
		return "/", false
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
