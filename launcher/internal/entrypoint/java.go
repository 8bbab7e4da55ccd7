package entrypoint

import (
	"path"
	"regexp"
	"slices"

	"agentflow/internal/workspace/diff"
)

// followJavaBuild returns the follower of Maven or Gradle. It adds the files that these flags name.
func followJavaBuild(flags ...string) func(*finder, []string, site) {
	return func(f *finder, args []string, at site) {
		for _, word := range valuesOf(args, flags...) {
			if rel := f.locate(word, at); rel != "" && path.Ext(rel) != "" {
				f.addBuildFile(rel, mergeConfiguration, at)
			}
		}
	}
}

// mergePom takes over a pom.xml that keeps its modules and its lines about tests.
func mergePom(f *finder, file diff.File) diff.Side {
	if dropsMatch(file, `<module>[^<]*`) {
		return file.Old
	}
	return judgingLines(`(?i)skip|clude|ignore|surefire|failsafe|<test|groups>|<phase>|<packaging>|argLine`)(f, file)
}

// mergeGradle takes over a build script that keeps its modules and its lines about tests. A new
// script may belong to an old module, so it is taken over only if it switches nothing off.
func mergeGradle(f *finder, file diff.File) diff.Side {
	const switchesOff = `(?i)enabled|exclude|ignoreFailures|onlyIf|startParameter|failOnNo|actions|includeTest|includeTags`
	switch isSettings := matchesAny([]string{"settings.gradle*"}, path.Base(file.Path)); {
	case isSettings && dropsMatch(file, `["'][\w:.-]+["']`) && dropsMatch(file, `(?m)^\s*include.*|^\s*["'].*`):
		return file.Old
	case isSettings, !exists(file.Old):
		return judgingLines(switchesOff)(f, file)
	}
	return judgingLines(switchesOff+`|clude|useJUnit|useTestNG|srcDir|apply\W+from`)(f, file)
}

// dropsMatch reports whether the trusted version has a match of pattern that the work's version lacks.
func dropsMatch(file diff.File, pattern string) bool {
	finder := regexp.MustCompile(`(?s:<!--.*?-->|/\*.*?\*/)|//.*|` + pattern)
	kept := finder.FindAllString(textOf(file.New.Content), -1)
	return slices.ContainsFunc(finder.FindAllString(textOf(file.Old.Content), -1), func(match string) bool {
		isComment := match[0] == '/' || len(match) > 1 && match[1] == '!'
		return !isComment && !slices.Contains(kept, match)
	})
}
