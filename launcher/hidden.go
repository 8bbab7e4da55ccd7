package launcher

import (
	"path"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/launcher/internal/session"
)

// hintAtHiddenFiles names the tracked files that the checks could not read, after a check has failed.
// Loaders of files such as .env ignore a failed read, so no denial is seen and the tests fail later.
func hintAtHiddenFiles(s *session.Session, j *job.Job) {
	if names := trackedButHidden(j); len(names) > 0 {
		s.Report(finding.Finding{
			Code:    finding.TrackedHidden,
			Problem: "Git tracks these files, but they look like secrets and were hidden from the checks: " + ui.Summarize(names),
			Next:    "if the checks need one, this prints the line that shows it: agentflow doctor --can read " + ui.Word(names[0]),
		})
	}
}

// trackedButHidden returns the tracked files that a built-in pattern hides whole. It leaves out
// those that the project hides itself, since that is no surprise.
func trackedButHidden(j *job.Job) []string {
	if j.Repo == nil {
		return nil
	}
	tracked, judge := git.ReadTracked(j.Repo.Top), j.Judge()
	return slices.DeleteFunc(slices.Clone(j.Place.Hidden), func(rel string) bool {
		fromTop, _ := fsutil.Rel(j.Repo.Top, j.Place.Abs(rel))
		dir, name := path.Split(fromTop)
		return !tracked.In(dir).Has(name) || !judge.Hides(rel, false) || judge.HidesOwn(rel, false) || slices.Contains(j.Place.Redacted, rel)
	})
}
