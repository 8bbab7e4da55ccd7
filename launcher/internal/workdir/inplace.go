package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

// inPlace is the user's own folder.
type inPlace struct {
	common
	// backup is nil if there are no write paths.
	backup *inplace.Backup
	// collected is set once a worker has run and ended.
	collected bool
	// before and after are the writable paths around the worker, once its work is collected.
	before *Baseline
	after  *workspace.Snapshot
	// past is filled when it is first needed.
	past *history
}

func openInPlace(c common) (Workspace, error) {
	w := &inPlace{common: c}
	w.mountAssets()
	return w, w.mountDiffs(review.InPlaceComparer(c.s.StateDir, c.request.Job.Workspace, w.hidden))
}

func (w *inPlace) Baseline(ctx context.Context) (*Baseline, error) {
	b, err := w.snapshot()
	if err != nil {
		return nil, err
	}
	if len(w.layout.Place.Write) == 0 {
		return b, w.announceWorker(b)
	}
	// A task's change is evidence, so a file that was only touched must not count.
	if w.request.Task != nil || b.files.Small() {
		b.files.HashContents()
	}
	b.files.WatchMappings()
	var reading sync.WaitGroup
	var rulesErr error
	reading.Go(func() { rulesErr = w.readIgnoreRules(ctx, b) })
	err = w.backUp(ctx, b.files)
	reading.Wait()
	if err := cmp.Or(rulesErr, err); err != nil {
		return nil, err
	}
	return b, w.announceWorker(b)
}

// readIgnoreRules captures Git's ignore rules before the worker can change them.
func (w *inPlace) readIgnoreRules(ctx context.Context, b *Baseline) (err error) {
	if j := w.request.Job; j.Repo != nil {
		b.ignorer, err = j.Repo.Ignorer(ctx, j.Workspace, slices.Concat(w.layout.Place.Write, b.files.Named(git.IgnoreFile)))
	}
	return err
}

// backupLimits says which files a backup can lack.
var backupLimits = fmt.Sprintf("of the readable files that Git lacks, at most %v are copied, into at most half of the free space", inplace.DefaultLimit)

func (w *inPlace) backUp(ctx context.Context, before *workspace.Snapshot) (err error) {
	w.backup, err = inplace.NewBackup(ctx, inplace.BackupRequest{
		StateDir: w.s.StateDir, RunDir: w.s.Journal.Dir, Boundary: w.layout.Place.Boundary, Before: before,
		Repo: w.request.Job.Repo, Limit: inplace.DefaultLimit,
	})
	if err != nil {
		return finding.Unwritable(finding.RecordFailed, "no copies can be kept for undoing the run", w.s.Journal.Dir, err)
	}
	if unkept := w.backup.NotCopied; len(unkept) > 0 {
		w.s.Note(run.Uncopied.With(run.Omissions{Count: len(unkept), First: unkept[:min(len(unkept), ui.MaxNamed)]}))
		w.s.Say(fmt.Sprintf("`runs restore` could not bring back %s; %s", ui.Summarize(unkept), backupLimits))
	}
	return nil
}

func (w *inPlace) Collect(ctx context.Context, before *Baseline, exit Exit) Changes {
	changes, after, safe := w.sweepAfter(before, exit)
	if safe {
		changes.Files = union(after.Changed(before.files), w.earlierWork(after))
		if before.ignorer != nil && len(changes.Files) > 0 {
			changes.Files, changes.Err = w.withoutIgnored(ctx, before.ignorer, changes.Files)
		}
	}
	if w.request.Task != nil && len(changes.Files) > 0 {
		changes.Err = errors.Join(changes.Err, fsutil.Sync(w.request.Job.Workspace, changes.Files...))
	}
	w.collected, w.before, w.after = true, before, after
	if w.backup != nil && !w.request.Plain {
		changes.Digests = digestsOf(changes.Files, after)
	}
	// If the sweep is incomplete, recovery seals the backup.
	if w.backup != nil && safe {
		changes.Undo = w.sealBackup(ctx, after, changes.Files)
	}
	changes.Err = errors.Join(changes.Err, w.rehashAssets())
	if w.request.Job.Role.Traits().NeedsVerdict {
		changes.Objection = w.layout.Review.Verify(w.request.Job.Workspace)
	}
	return changes
}

// withoutIgnored returns the changed files that Git does not ignore. For a task it
// reports the others, since later builds use them and no diff shows them.
func (w *inPlace) withoutIgnored(ctx context.Context, ignorer *git.Ignorer, changed []string) ([]string, error) {
	work, err := ignorer.Keep(ctx, changed)
	if ignored := outside(work, changed); err == nil && w.request.Task != nil && len(ignored) > 0 {
		w.s.Report(finding.Finding{
			Code: finding.IgnoredChanged, Problem: "these files were changed in place; Git ignores them, so the checks do not see those changes: " + ui.Summarize(ignored),
			Next: "if any of them is work, correct .gitignore; otherwise look at them or rebuild them, and name build output in scratch",
		})
	}
	return work, err
}

func digestsOf(changed []string, after *workspace.Snapshot) (files []run.File) {
	for _, rel := range changed {
		f := run.File{Path: rel, Deleted: !after.Has(rel)}
		if sum := after.Digest(rel); sum != "" {
			f.Digest = fsutil.DigestPrefix + sum
		}
		files = append(files, f)
	}
	return files
}

// sealBackup records what the run changed. It returns nil if there is nothing to undo.
func (w *inPlace) sealBackup(ctx context.Context, after *workspace.Snapshot, work []string) *Undo {
	changed, lost, err := w.backup.Seal(ctx, after)
	if err != nil {
		w.s.Report(finding.Finding{
			Code: finding.RecordFailed, Path: w.s.Journal.Dir, Problem: "the copies for undoing the run are not in its record yet: " + err.Error(),
			Next: "to undo the run, remove that cause, such as a full disk, and run: agentflow runs restore " + w.s.Journal.ID,
		})
	}
	if len(lost) > 0 {
		w.s.Report(finding.Finding{
			Code: finding.RestoreIncomplete, Problem: "there is no copy of these files, which the run changed or deleted: " + ui.Summarize(lost),
			Next: "take them from a backup of your own; " + backupLimits + ", so narrower write paths leave room for more",
		})
	}
	w.s.Warn(finding.RecordFailed, w.saveOriginals(work))
	if !changed {
		return nil
	}
	return &Undo{plain: w.request.Plain}
}

// saveOriginals keeps the changed files as the task first found them, for a later review's diff.
func (w *inPlace) saveOriginals(changed []string) error {
	t, root := w.request.Task, w.request.Job.Workspace
	if t == nil || len(changed) == 0 {
		return nil
	}
	var budget diff.Budget
	originals := map[string]diff.Side{}
	maps.Copy(originals, inplace.Originals(w.s.Journal.Dir, root, changed, &budget))
	for dir := range earlierAttempts(w.s.StateDir, t) {
		maps.Copy(originals, inplace.Originals(dir, root, changed, &budget))
	}
	// A task that was reopened goes on from its last work.
	maps.Copy(originals, inplace.LoadOriginals(w.s.StateDir, t.Graph.Task.Evidence.Run))
	return inplace.SaveOriginals(w.s.Journal.Dir, withoutSecrets(originals, root, w.s.Secrets.Known))
}

// earlierWork returns the files that the task's earlier attempts changed, and that
// are still as those attempts left them. They count as this attempt's work too.
func (w *inPlace) earlierWork(now *workspace.Snapshot) (files []string) {
	if w.request.Task == nil {
		return nil
	}
	place, net := w.layout.Place, map[string]inplace.Change{}
	for dir, work := range earlierAttempts(w.s.StateDir, w.request.Task) {
		for rel, change := range inplace.Changes(dir, w.request.Job.Workspace, work.Changed) {
			if later, ok := net[rel]; ok {
				change.After = later.After
			}
			net[rel] = change
		}
	}
	for rel, change := range net {
		if place.Writable(rel) && change.StillApplies(rel, now) {
			files = append(files, rel)
		}
	}
	return files
}

// earlierAttempts yields the folder and the work of each attempt since the task was
// last closed, newest first. It stops at an attempt whose record is not on this machine.
func earlierAttempts(stateDir string, t *Task) iter.Seq2[string, run.Work] {
	return func(yield func(string, run.Work) bool) {
		for past, state := range runsOf(stateDir, t.ID, t.LastRun) {
			if closed := state.Outcome != nil && state.Outcome.Status == string(task.Closed); closed || !yield(past.Dir, state.Work) {
				return
			}
		}
	}
}

// runsOf yields the record and the state of a task's run last, and of each run before it. It stops
// at a run whose record is not on this machine.
func runsOf(stateDir, taskID, last string) iter.Seq2[*run.Record, run.State] {
	return func(yield func(*run.Record, run.State) bool) {
		seen := map[string]bool{}
		for id := last; runid.Valid(id) && !seen[id]; {
			past, err := run.Open(stateDir, id)
			if err != nil {
				return
			}
			state := past.State()
			if state.Claim == nil || state.Claim.Task != taskID || !yield(past, state) {
				return
			}
			seen[id], id = true, state.Claim.PreviousRun
		}
	}
}

// Close keeps the backup if a worker ran, however the run ended.
func (w *inPlace) Close(context.Context, bool) {
	switch {
	case w.backup == nil:
	case !w.collected:
		w.s.Warn(finding.RecordFailed, w.backup.Drop())
	default:
		w.backup.Close()
	}
}

// An Undo says that `agentflow runs restore` has something to put back.
type Undo struct {
	plain bool
}

// Offer adds the way to undo the run to a verdict other than Done. u may be nil.
func (u *Undo) Offer(s *session.Session, v verdict.Verdict) verdict.Verdict {
	// A blocked run asks for one thing, and its work is wanted.
	if u == nil || u.plain || v.State == run.Done || v.State == run.Blocked {
		return v
	}
	return v.Offer("undo its changes", "agentflow runs restore "+s.Journal.ID)
}
