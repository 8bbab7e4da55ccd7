package facts

import (
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/preflight/internal/paths"
)

// findInstallations returns what the job's programs need to read, and what the toolchains of a version
// manager need. It refuses a program that would have another version inside than outside.
func (f *Facts) findInstallations() (installations, error) {
	t, search := f.toolchains, f.worker.search(f.Settings.Project, f.env.worker, f.System.Home)
	all := search.installations(f.programs, f.System)
	search.typed, search.agentFile = false, ""
	shownWhole := func(folder string) bool {
		return slices.ContainsFunc(all.shown, func(r paths.Resolved) bool { return r.Real == folder })
	}
	for name := range t.versions.Programs(search.path, shownWhole) {
		// Nothing has asked for this program, so it is not worth a question.
		if found := search.installations([]string{name}, f.System); len(found.requested) == 0 {
			all.shown, all.private = append(all.shown, found.shown...), append(all.private, found.private...)
		}
	}
	shows := func(file string) bool {
		target := paths.Resolve("/", file).Real
		return f.System.Shows(target) || slices.ContainsFunc(slices.Concat(all.shown, t.reads, f.Reads), func(r paths.Resolved) bool {
			return r.Real != "" && fsutil.Within(r.Real, target)
		})
	}
	// The worker's command may be a script, as in sh -c SCRIPT.
	var words []string
	for _, word := range f.worker.command {
		words = append(words, ui.Word(word))
	}
	t.options.Checks = append(slices.Clip(t.options.Checks), strings.Join(words, " "))
	return all, t.versions.Check(t.options, t.firstOnPath(), f.programs, shows)
}
