package entrypoint

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/diff"
)

// makefileNames are in the order in which make looks for them.
var makefileNames = []string{"GNUmakefile", "makefile", "Makefile"}

// A rule is a Makefile's rule. It takes up the lines from start to before end.
type rule struct {
	targets, prerequisites, recipe []string
	start, end                     int
}

// isNote reports whether a line of a Makefile is blank or a comment.
func isNote(l line) bool { return len(l.tokens) == 0 || l.tokens[0] == "#" }

// rulesOf returns the rules in lines. expand replaces the variables in a rule's first line.
func rulesOf(lines []line, expand func(string) string) (rules []rule) {
	inRule, inDefine := false, false
	for i, l := range lines {
		text := l.joined()
		switch {
		case isNote(l):
		case inDefine || l.tokens[0] == "define":
			inRule, inDefine = false, l.tokens[0] != "endef"
		case strings.HasPrefix(text, "\t") && inRule:
			r := &rules[len(rules)-1]
			r.recipe, r.end = append(r.recipe, text), i+1
		case slices.Contains([]string{"ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"}, l.tokens[0]):
		case l.isAssignment():
			inRule = false
		default:
			heading, recipe, hasRecipe := strings.Cut(text, ";")
			heading, _, _ = strings.Cut(heading, "#")
			targets, prerequisites, found := strings.Cut(expand(heading), ":")
			if inRule = found; found {
				r := rule{targets: strings.Fields(targets), prerequisites: strings.Fields(strings.TrimPrefix(prerequisites, ":")), start: i, end: i + 1}
				if hasRecipe {
					r.recipe = []string{recipe}
				}
				rules = append(rules, r)
			}
		}
	}
	return rules
}

func asWritten(text string) string { return text }

// defaultGoal returns the target that make builds if it is given none.
func defaultGoal(rules []rule) string {
	for _, r := range rules {
		if len(r.targets) > 0 && !strings.HasPrefix(r.targets[0], ".") && !strings.Contains(r.targets[0], "%") {
			return r.targets[0]
		}
	}
	return ""
}

// matchesTarget reports whether name is target, or fits it if target is a pattern such as %.o.
func matchesTarget(target, name string) bool {
	prefix, suffix, isPattern := strings.Cut(target, "%")
	return target == name || isPattern && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// A makeRun is one run of make, on the trusted Makefiles.
type makeRun struct {
	*finder
	at        site
	lines     []line
	variables map[string]string
	included  map[string]bool
}

// followMake follows the recipes that a run of make may use.
func followMake(f *finder, args []string, at site) {
	dirs, files := valuesOf(args, "-C", "--directory"), valuesOf(args, "-f", "--file", "--makefile")
	for _, dir := range dirs {
		at.dir = at.folder(dir)
	}
	goals := slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") || strings.Trim(arg, "0123456789") == "" || arg == unknown ||
			slices.Contains(dirs, arg) || slices.Contains(files, arg)
	})
	if !f.firstVisit(strings.Join(slices.Concat([]string{"make", at.dir}, files, goals), "\x00")) {
		return
	}
	m := makeRun{finder: f, at: at, variables: map[string]string{"MAKE": "make"}, included: map[string]bool{}}
	for _, name := range files {
		m.include(name)
	}
	// A new file that comes earlier in make's order would replace the trusted one.
	for _, name := range makefileNames {
		if len(files) > 0 {
			break
		}
		if m.include(name); exists(f.read(path.Join(at.dir, name)).Old) {
			break
		}
	}
	rules := rulesOf(m.lines, m.expand)
	if len(goals) == 0 {
		goals = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], defaultGoal(rules))}
	}
	m.followRecipes(rules, goals)
}

// include reads a Makefile, and those that it includes.
func (m *makeRun) include(name string) {
	if strings.ContainsAny(name, "*?[") {
		for _, rel := range m.work.Changed {
			if matched, _ := path.Match(path.Join(m.at.dir, name), rel); matched {
				m.includeFile(rel)
			}
		}
	} else if rel := join(m.at.dir, name); rel != "" && !strings.Contains(rel, "$") {
		m.includeFile(rel)
	}
}

func (m *makeRun) includeFile(rel string) {
	if m.included[rel] {
		return
	}
	m.included[rel] = true
	_, assignment := linePatterns()
	defined := "" // The variable whose define is being read.
	for _, l := range linesOf(m.addBuildFile(rel, mergeMakefile, m.at)) {
		m.lines = append(m.lines, l)
		if isNote(l) {
			continue
		}
		for _, token := range l.tokens {
			m.makeWords[token] = true
		}
		text, _, _ := strings.Cut(l.joined(), "#")
		if l.tokens[0] == "endef" {
			defined = ""
		} else if defined != "" {
			value := m.variables[defined] + strings.TrimLeft(text, recipePrefixes) + "\n"
			m.variables[defined] = value[:min(len(value), maxValue)]
		} else if l.tokens[0] == "define" && len(l.tokens) > 1 {
			defined = l.tokens[1]
		} else if parts := assignment.FindStringSubmatch(text); parts != nil && text[0] != '\t' {
			name, value := parts[1], strings.TrimSpace(parts[3])
			if parts[2] == "+=" {
				value = m.variables[name] + " " + value
			}
			m.variables[name] = value[:min(len(value), maxValue)]
		} else if slices.Contains([]string{"include", "-include", "sinclude"}, l.tokens[0]) {
			for _, name := range strings.Fields(strings.NewReplacer("$(wildcard ", "", ")", "").Replace(m.expand(text)))[1:] {
				m.include(name)
			}
		}
	}
}

// recipePrefixes may come before a recipe's command.
const recipePrefixes = "\t @+-"

var makeVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\$|\$[({][\w.-]+[)}]|\$\(call [\w.-]+(?:,(?:[^()]|\([^()]*\))*)?\)`)
})

// expand replaces the variables that have a plain value, and their calls. It leaves $$ and other functions as they are.
func (m *makeRun) expand(text string) string {
	const maxDepth = 4
	limit := len(text) + maxValue
	for range maxDepth {
		size := len(text)
		text = makeVariable().ReplaceAllStringFunc(text, func(use string) string {
			name, _, _ := strings.Cut(strings.TrimPrefix(use, "$(call "), ",")
			value, known := m.variables[strings.Trim(name, "$(){}")]
			if size += len(value); size > limit || use == "$$" {
				return use
			} else if !known {
				return unknown
			}
			return value
		})
	}
	return text
}

// backToMakefile ends each line of a recipe, since make starts a new shell for the next.
const backToMakefile = "cd " + unknown + "\n"

func (m *makeRun) followRecipes(rules []rule, goals []string) {
	byTarget, reached := map[string][]int{}, map[int]bool{}
	for i, r := range rules {
		for _, target := range r.targets {
			byTarget[target] = append(byTarget[target], i)
			// What a pattern stands for is often computed, so its rule counts as used.
			if strings.Contains(target, "%") {
				goals = append(goals, target)
			}
		}
	}
	phony := map[string]bool{}
	for _, i := range byTarget[".PHONY"] {
		for _, target := range rules[i].prerequisites {
			phony[target] = true
		}
	}
	for len(goals) > 0 {
		goal := goals[0]
		goals, m.makeWords[goal] = goals[1:], true
		for _, i := range byTarget[goal] {
			if !reached[i] {
				reached[i], goals = true, append(goals, rules[i].prerequisites...)
			}
		}
		delete(byTarget, goal)
	}
	at := m.at
	at.file, at.mentioned = path.Join(at.dir, "Makefile"), false
	for _, i := range slices.Sorted(maps.Keys(reached)) {
		r := rules[i]
		first := cmp.Or(append(slices.Clone(r.prerequisites), unknown)...)
		forShell := strings.NewReplacer("$$", "$", "$<", first, "$(shell ", "$(", "$@", unknown, "$^", unknown)
		var script strings.Builder
		for _, text := range r.recipe {
			script.WriteString(forShell.Replace(strings.TrimLeft(m.expand(text), recipePrefixes)) + "\n" + backToMakefile)
		}
		m.script(script.String(), at)
		m.addFalseTargets(r, phony)
	}
}

// addFalseTargets adds the new files at or below the name of a target such as test. Unless the
// target is phony, make finds it up to date and runs nothing.
func (m *makeRun) addFalseTargets(r rule, phony map[string]bool) {
	for _, target := range r.targets {
		rel := join(m.at.dir, target)
		if len(r.recipe) == 0 || rel == "" || path.Ext(rel) != "" || phony[target] {
			continue
		}
		first, _ := slices.BinarySearch(m.work.Changed, rel)
		end, _ := slices.BinarySearch(m.work.Changed, rel+"0") // The character after the slash.
		for _, changed := range m.work.Changed[first:end] {
			if fsutil.Within(rel, changed) && !exists(m.read(changed).Old) {
				m.addBuildFile(changed, nil, m.at)
			}
		}
	}
}

// mergeMakefile takes over the names of source files, and new rules that the trusted Makefiles do not use.
func mergeMakefile(f *finder, file diff.File) diff.Side {
	if !exists(file.Old) || !exists(file.New) {
		return file.Old
	}
	old, now := linesOf(textOf(file.Old.Content)), linesOf(textOf(file.New.Content))
	edit, nowRules := f.nameEdit(file.Path, old), rulesOf(now, asWritten)
	var rest, added []line
	done := 0
	for _, r := range nowRules {
		if edit.isNewRule(r) {
			rest, added, done = append(rest, now[done:r.start]...), append(added, now[r.start:r.end]...), r.end
		}
	}
	rest = append(rest, now[done:]...)
	merged := edit.apply(old, rest)
	if slices.Equal(edit.meaning(merged), edit.meaning(rest)) && defaultGoal(rulesOf(merged, asWritten)) == defaultGoal(nowRules) {
		return file.New
	}
	// At the end, a new rule can neither become the default goal nor take another rule's recipe.
	return withText(file, textOfLines(append(merged, added...)))
}

// meaning returns what make reads of lines, without the new targets that are declared phony.
func (e nameEdit) meaning(lines []line) (texts []string) {
	for _, l := range lines {
		switch {
		case isNote(l):
		case l.tokens[0] != ".PHONY":
			texts = append(texts, strings.TrimRight(l.text, "\n"))
		default:
			if key := l.key(func(token string) bool { return !e.isUsed(token) && token != ".PHONY" }); key != ".PHONY :" {
				texts = append(texts, key)
			}
		}
	}
	return texts
}

// isUsed reports whether the trusted Makefiles or the goals hold a word.
func (e nameEdit) isUsed(word string) bool { return e.makeWords[word] || e.mentioned[word] }

// maxPatterns is how many patterns a new target is compared with. With more, no target counts as new.
const maxPatterns = 500

// isNewRule reports whether a rule can make only what the trusted Makefiles never ask for, or the
// objects of new source files.
func (e nameEdit) isNewRule(r rule) bool {
	return len(r.targets) > 0 && !slices.ContainsFunc(r.targets, func(target string) bool {
		if e.isUsed(target) || strings.HasPrefix(target, ".") || slices.Contains(makefileNames, target) {
			return true
		}
		if e.added(target) {
			return false
		}
		return strings.ContainsAny(target, "%$") || len(e.makePatterns()) > maxPatterns ||
			slices.ContainsFunc(e.makePatterns(), func(pattern string) bool { return matchesTarget(pattern, target) })
	})
}

func (f *finder) makePatterns() []string {
	if f.patterns == nil {
		f.patterns = []string{}
		for word := range f.makeWords {
			if strings.Contains(word, "%") && word != "%" {
				f.patterns = append(f.patterns, word)
			}
		}
	}
	return f.patterns
}
