package testchange

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// wholeFile stands for a test's name if a skip comes before the first test.
const wholeFile = "the whole file"

// A language says how tests are written. Each pattern is matched against one line, without its indentation.
type language struct {
	extensions []string
	// declares matches the line that starts a test. The group that matched is the test's name.
	declares *regexp.Regexp
	// marks, if set, matches the attribute without which a declaration is no test.
	marks *regexp.Regexp
	// skipsNext, skipsThis and skipsFile match what skips the next test, the current one, and any number of them.
	skipsNext, skipsThis, skipsFile *regexp.Regexp
}

var languages = sync.OnceValue(func() []language {
	re := regexp.MustCompile
	const quoted = `(?:"([^"]*)"|'([^']*)'|` + "`([^`]*)`)"
	return []language{{
		extensions: []string{".go"},
		declares:   re(`^func (?:\([^)]*\) )?((?:Test|Fuzz|Example)\w*)\(`),
		skipsThis:  re(`\.Skip(?:f|Now)?\(`),
		skipsFile:  re(`^//(?:go:build| \+build) `),
	}, {
		extensions: []string{".py"},
		declares:   re(`^(?:async )?def (test\w*)|^class (Test\w*|\w*Tests?|\w*TestCase)\b`),
		skipsNext:  re(`^@[\w.]*(?:skip|xfail|expectedFailure)|\bmarks *=.*\b(?:skip|xfail)`),
		skipsThis:  re(`\b(?:skipTest|pytest\.skip|pytest\.xfail|SkipTest)\b`),
		skipsFile:  re(`^pytestmark\b.*(?:skip|xfail)|allow_module_level|importorskip|^__test__ *= *False|^pytest\.mark\.(?:skip|xfail)`),
	}, {
		extensions: strings.Fields(".js .jsx .mjs .cjs .ts .tsx .mts .cts"),
		declares:   re(`(?:^|[^\w.])[xf]?(?:it|test|describe|suite)(?:\.\w+)*\(\s*` + quoted),
		skipsThis:  re(`\b(?:it|test|describe|suite|t|this|ctx|context)(?:\.concurrent|\.serial)?\.(?:skip|skipIf|todo|failing|fails|fixme)\b|\bx(?:it|test|describe)\(|\b(?:skip|todo): *(?:true|["'])`),
		skipsFile:  re(`\b(?:it|test|describe|suite)\.only\b|^f(?:it|describe)\(`),
	}, {
		extensions: []string{".rs"},
		declares:   re(`\bfn (\w+)`),
		marks:      re(`#\[(?:\w+::)*(?:test|rstest|test_case)\b`),
		skipsNext:  re(`#\[(?:ignore\b|should_panic\b|cfg_attr\(.*\bignore\b|cfg\((?:any\(\)|false|FALSE)\))`),
		skipsFile:  re(`^#!\[cfg\(`),
	}, {
		extensions: strings.Fields(".java .kt .cs"),
		declares:   re("\\b(?:void|fun|Task) +(?:(\\w+)|`([^`]*)`) *\\("),
		marks:      re(`^@(?:Parameterized)?Test\b|^\[(?:Fact|Theory|Test|TestCase|TestMethod)\b`),
		skipsNext:  re(`^@(?:Disabled|Ignore)|^\[Ignore\b|^\[.*\bSkip *=`),
	}, {
		extensions: []string{".rb"},
		declares:   re(`^def (test_\w+)|^x?(?:it|test|specify)[ (]+` + quoted),
		skipsThis:  re(`^(?:skip|pending|xit|xspecify)\b`),
	}, {
		extensions: strings.Fields(".c .cc .cpp .cxx"),
		declares:   re(`^TEST(?:_F|_P)?\(\w+, *(?:DISABLED_)?(\w+)|^TEST_CASE\(` + quoted + `|^(?:static )?(?:void|int) (test_\w+)\(`),
		skipsThis:  re(`\bDISABLED_|\bGTEST_SKIP\b|\bTEST_IGNORE`),
	}, {
		extensions: strings.Fields(".sh .bash .bats"),
		declares:   re(`^@test +` + quoted + `|^(test\w+) *\(\)`),
		skipsThis:  re(`^skip\b`),
	}}
})

// An outline lists a file's tests, and those that are skipped. A name is repeated for each of its marks.
type outline struct{ tests, skipped []string }

func outlineOf(rel string, content []byte) (o outline) {
	at := slices.IndexFunc(languages(), func(l language) bool { return slices.Contains(l.extensions, strings.ToLower(path.Ext(rel))) })
	if at < 0 {
		return o
	}
	l := languages()[at]
	current, marked, skipNext, inComment := wholeFile, false, false, false
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		line = strings.TrimSpace(line)
		matches := func(re *regexp.Regexp) bool { return re != nil && re.MatchString(line) }
		if inComment || strings.HasPrefix(line, "/*") {
			inComment = !strings.Contains(line, "*/")
			continue
		}
		if matches(l.skipsFile) {
			o.skipped = append(o.skipped, "by "+line)
			if !matches(l.declares) { // A line such as test.only("a", f) skips the others, and runs a.
				continue
			}
		}
		if strings.HasPrefix(line, "//") || strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "#[") {
			continue
		}
		marked, skipNext = marked || matches(l.marks), skipNext || matches(l.skipsNext)
		if groups := l.declares.FindStringSubmatch(line); groups != nil && (marked || l.marks == nil) {
			current = strings.Join(groups[1:], "")
			o.tests = append(o.tests, current)
			if skipNext {
				o.skipped = append(o.skipped, current)
			}
			marked, skipNext = false, false
		}
		if matches(l.skipsThis) {
			o.skipped = append(o.skipped, current)
		}
	}
	return o
}

// missingFrom returns the different names that occur more often in names than in others.
func missingFrom(others, names []string) (missing []string) {
	spare := map[string]int{}
	for _, name := range others {
		spare[name]++
	}
	for _, name := range names {
		if spare[name]--; spare[name] == -1 {
			missing = append(missing, name)
		}
	}
	return missing
}
