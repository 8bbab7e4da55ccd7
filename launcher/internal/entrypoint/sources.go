package entrypoint

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/workspace/diff"
)

// sourceNames are the names by which a build may list the files that the work added or deleted.
// A compiled file such as src/util.c also goes by util.o and util.
type sourceNames struct{ added, deleted map[string]bool }

func isLinked(name string) bool {
	return slices.Contains(linkedExtensions, strings.ToLower(path.Ext(name)))
}

func isSource(name string) bool {
	return isLinked(name) || slices.Contains(sourceExtensions, strings.ToLower(path.Ext(name)))
}

// maxSources is how many changed files are read to learn whether they were added or deleted.
const maxSources = 500

func (f *finder) sourceNames() *sourceNames {
	if f.sources != nil {
		return f.sources
	}
	f.sources = &sourceNames{added: map[string]bool{}, deleted: map[string]bool{}}
	sources := slices.DeleteFunc(slices.Clone(f.work.Changed), func(rel string) bool { return !isSource(rel) })
	for _, rel := range sources[:min(len(sources), maxSources)] {
		file, names := f.read(rel), f.sources.added
		_, isEntry := f.entries[rel]
		switch {
		case isEntry, exists(file.Old) == exists(file.New), exists(file.Old) && isTooling(rel):
			continue
		case exists(file.Old):
			names = f.sources.deleted
		}
		name := path.Base(rel)
		names[name] = true
		if stem := strings.TrimSuffix(name, path.Ext(name)); isLinked(name) {
			for _, ext := range []string{"", ".o", ".lo", ".obj", ".$(OBJEXT)"} {
				names[stem+ext] = true
			}
		}
	}
	return f.sources
}

var linePatterns = sync.OnceValues(func() (token, assignment *regexp.Regexp) {
	return regexp.MustCompile(`["'][\w./+-]+["']|(?:\$[({]\w+[)}]|[\pL\pN_./%-]|\+\+)+|[^\s,]`),
		regexp.MustCompile(`^\s*(?:export\s+|override\s+)?([\w.-]+)\s*(::?=|\+=|\?=|!=|=)\s*(?s:(.*))`)
})

// A line is a line of a script or a Makefile, together with those that continue it.
type line struct {
	// text includes the line's end.
	text   string
	tokens []string
}

func linesOf(text string) (lines []line) {
	token, _ := linePatterns()
	start, end := 0, 0
	for part := range strings.Lines(text) {
		if end += len(part); strings.HasSuffix(part, "\\\n") && end < len(text) {
			continue
		}
		l := line{text: text[start:end]}
		l.tokens, start = token.FindAllString(l.joined(), -1), end
		lines = append(lines, l)
	}
	return lines
}

func (l line) joined() string {
	return strings.ReplaceAll(strings.TrimSuffix(l.text, "\n"), "\\\n", " ")
}

// key is equal for two lines if they differ only in layout, and in the tokens that omit reports.
func (l line) key(omit func(token string) bool) string {
	key := strings.Join(slices.DeleteFunc(slices.Clone(l.tokens), omit), " ")
	if strings.HasPrefix(l.text, "\t") {
		return "\t" + key
	}
	return key
}

func (l line) wholeKey() string { return l.key(func(string) bool { return false }) }

func (l line) isAssignment() bool {
	_, assignment := linePatterns()
	return assignment.MatchString(l.text)
}

func (l line) compiles() bool {
	words := strings.Fields(strings.TrimLeft(l.text, "\t @"))
	return len(words) > 0 && slices.Contains(compilers, strings.Trim(words[0], `"$(){}`))
}

func textOfLines(lines []line) string {
	var b strings.Builder
	for i, l := range lines {
		b.WriteString(l.text)
		if i+1 < len(lines) && !strings.HasSuffix(l.text, "\n") {
			b.WriteString("\n")
		}
	}
	return b.String()
}

func nameIn(token string) string { return path.Base(strings.Trim(token, `"'`)) }

// A nameEdit recognises the edits of one file that only add, drop or rename source files.
type nameEdit struct {
	*finder
	dir string
	// mentioned holds the tokens of the trusted version.
	mentioned map[string]bool
}

func (f *finder) nameEdit(rel string, old []line) nameEdit {
	e := nameEdit{finder: f, dir: path.Dir(rel), mentioned: map[string]bool{}}
	for _, l := range old {
		for _, token := range l.tokens {
			e.mentioned[token] = true
		}
	}
	return e
}

func (e nameEdit) added(token string) bool {
	return e.sourceNames().added[nameIn(token)] && !e.mentioned[token]
}

func (e nameEdit) deleted(token string) bool {
	if !e.sourceNames().deleted[nameIn(token)] {
		return false
	}
	// The deleted file may be another one with the same name.
	rel := join(e.dir, strings.Trim(token, `"'`))
	return rel == "" || !exists(e.read(rel).New)
}

// skeleton returns the line's key without the names that may come and go. A name with no extension
// may do so only in the value of a variable.
func (e nameEdit) skeleton(l line) string {
	inValue := l.isAssignment()
	return l.key(func(token string) bool {
		return (e.added(token) || e.deleted(token)) && (inValue && token != l.tokens[0] || path.Ext(nameIn(token)) != "")
	})
}

// fits reports whether each name that now adds to old is in a list of sources. Elsewhere a name may
// narrow a test run, as in `pytest test_new.py`, or be run, as in `sh new.sh test.sh`.
func (e nameEdit) fits(old, now line) bool {
	kind := func(token string) string {
		if name := nameIn(token); !isLinked(name) {
			return path.Ext(name)
		}
		return ".o"
	}
	listed, before := map[string]bool{}, map[string]bool{}
	for _, token := range old.tokens {
		listed[kind(token)] = true
	}
	isHeading := !strings.HasPrefix(now.text, "\t") && slices.Contains(now.tokens, ":")
	listed[".o"] = listed[".o"] || now.isAssignment() || now.compiles() || isHeading
	for _, token := range now.tokens {
		k := kind(token)
		if e.added(token) && (!listed[k] || slices.Contains(scriptExtensions, k) && !before[k] && !slices.ContainsFunc(old.tokens, e.deleted)) {
			return false
		}
		before[k] = true
	}
	return true
}

// onlyBuilds reports whether a whole line does nothing but list or compile a file that isName reports.
func (e nameEdit) onlyBuilds(l line, isName func(token string) bool) bool {
	rest := strings.Fields(e.skeleton(l))
	appends := len(rest) == 3 && rest[1]+rest[2] == "+="
	compiles := l.compiles() && slices.Contains(l.tokens, "-c") && !strings.ContainsAny(l.text, ";|&`")
	return (len(rest) == 0 || appends || compiles) && slices.ContainsFunc(l.tokens, func(token string) bool { return isName(token) && isLinked(nameIn(token)) })
}

// apply returns the lines of old, with those edits of now that only concern names of source files.
func (e nameEdit) apply(old, now []line) (merged []line) {
	// Lines are paired first if they are the same, and then if their skeletons are.
	partner, paired := make([]int, len(old)), map[int]int{}
	for i := range partner {
		partner[i] = -1
	}
	for _, keyOf := range []func(line) string{line.wholeKey, e.skeleton} {
		waiting := map[string][]int{}
		for j, l := range now {
			if _, taken := paired[j]; !taken && len(l.tokens) > 0 {
				waiting[keyOf(l)] = append(waiting[keyOf(l)], j)
			}
		}
		for i, l := range old {
			if queue := waiting[keyOf(l)]; partner[i] < 0 && len(l.tokens) > 0 && len(queue) > 0 && e.fits(l, now[queue[0]]) {
				partner[i], paired[queue[0]], waiting[keyOf(l)] = queue[0], i, queue[1:]
			}
		}
	}
	following, last := map[int][]line{}, -1
	for j, l := range now {
		if i, taken := paired[j]; taken {
			last = i
		} else if e.onlyBuilds(l, e.added) {
			following[last] = append(following[last], l)
		}
	}
	merged = following[-1]
	for i, l := range old {
		switch j := partner[i]; {
		case j >= 0 && now[j].wholeKey() != l.wholeKey():
			merged = append(merged, now[j])
		case j >= 0 || !e.onlyBuilds(l, e.deleted):
			merged = append(merged, l)
		}
		merged = append(merged, following[i]...)
	}
	return merged
}

// takeOverNames returns the text old of the file rel, with the source files that now adds, drops or renames.
func (f *finder) takeOverNames(rel, old, now string) string {
	lines := linesOf(old)
	return textOfLines(f.nameEdit(rel, lines).apply(lines, linesOf(now)))
}

// mergeSourceNames is the merger for a script. All of it judges, except the names of source files.
func mergeSourceNames(f *finder, file diff.File) diff.Side {
	if !exists(file.Old) || !exists(file.New) || slices.Contains(file.Old.Content, 0) {
		return file.Old
	}
	old, now := textOf(file.Old.Content), textOf(file.New.Content)
	if merged := f.takeOverNames(file.Path, old, now); merged == old || merged != now || file.Old.Mode != file.New.Mode {
		return withText(file, merged)
	}
	return file.New
}
