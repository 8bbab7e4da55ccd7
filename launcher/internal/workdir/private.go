package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/private"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/sandbox"
)

// inCopy is a private copy of the write paths, whose changes are published to the user's folder.
// What counts as work there is decided as for a run in place.
type inCopy struct {
	inPlace
	copy *private.Copy
}

// slowCopy is how long a copy may take before the user is told how to shorten it.
const slowCopy = 5 * time.Second

func openCopy(ctx context.Context, c common) (Workspace, error) {
	j, began := c.request.Job, time.Now()
	made, err := private.Make(ctx, c.s.Journal.Dir, private.Request{
		Boundary: j.Place.Boundary, Whole: !j.Backend.Mounts(),
		Surveyed: c.s.Journal.Stamped(), Inspector: j.Inspector(j.Workspace),
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(finding.Finding{
			Code: finding.CopyFailed, Problem: "the worker's private copy of the write paths could not be made: " + ui.FirstLine(err.Error()),
			Next: "remove that cause; or name large build folders in scratch, narrow write, or launch with --in-place",
		}))
	}
	if took := time.Since(began); took > slowCopy {
		c.s.Say(fmt.Sprintf("the private copy took %v, and its largest part is %s; if that is build output, name it in scratch",
			took.Round(time.Second), ui.Word(made.Largest())))
	}
	w := &inCopy{inPlace: inPlace{common: c}, copy: made}
	err = w.showCopy()
	if err == nil {
		w.mountAssets()
		err = w.mountDiffs(review.InPlaceComparer(c.s.StateDir, j.Workspace, w.hidden))
	}
	if err != nil {
		w.Close(ctx, false)
		return nil, err
	}
	return w, nil
}

// showCopy makes the copy the layout's place. With mounts, it appears at the user's own paths.
func (w *inCopy) showCopy() error {
	j := w.request.Job
	if j.Backend.Mounts() {
		place := j.Place.WithCopy(w.copy.Root())
		w.layout.Place = place
		for _, rel := range place.Scratch {
			if p := place.Abs(rel); job.Under(place.Write, rel) != "" && fsutil.Exists(place.OnHost(rel)) {
				w.layout.Mounts = append(w.layout.Mounts, sandbox.Rule{Path: p, Access: sandbox.Read, Source: p})
			}
		}
		return nil
	}
	w.layout.Place = j.Place.InCopy(w.copy.Root())
	var shown []string
	for _, rule := range j.Outside {
		if rule.Access != sandbox.Hidden {
			shown = append(shown, rule.Path)
		}
	}
	top, err := w.copy.LinkSurroundings(shown)
	w.layout.Mounts = append(w.layout.Mounts, sandbox.Rule{Path: top, Access: sandbox.Read})
	return err
}

func (w *inCopy) Baseline(ctx context.Context) (_ *Baseline, err error) {
	// The scratch paths need no sweep, since they are discarded with the copy.
	boundary := w.request.Job.Place.InCopy(w.copy.Root()).Boundary
	b := &Baseline{boundary: boundary}
	if b.files, err = boundary.Snapshot(); err != nil {
		return nil, err
	}
	if b.scratch, err = (workspace.Boundary{Survey: boundary.Survey}).Snapshot(); err != nil {
		return nil, err
	}
	if err := w.readIgnoreRules(ctx, b); err != nil {
		return nil, err
	}
	return b, w.announceWorker(b)
}

func (w *inCopy) Collect(ctx context.Context, before *Baseline, exit Exit) Changes {
	changes, after, safe := w.sweepAfter(before, exit)
	if !safe {
		return changes // Recovery sweeps again, and then publishes.
	}
	w.before, w.after = before, after
	published, err := publishCopy(w.s, w.copy)
	if err != nil {
		changes.Err, w.s.SweepPending = err, true
		return changes
	}
	for _, conflict := range published.Conflicts {
		changes.SetAside = append(changes.SetAside, conflict.Path)
	}
	changes.Files = union(published.Files, w.earlierWork(after))
	if before.ignorer != nil && len(changes.Files) > 0 {
		changes.Files, changes.Err = w.withoutIgnored(ctx, before.ignorer, changes.Files)
	}
	changes.Err = errors.Join(changes.Err, w.rehashAssets())
	changes.Digests = digestsOf(changes.Files, after)
	if published.Undoable {
		changes.Undo = &Undo{}
		w.s.Warn(finding.RecordFailed, w.saveOriginals(changes.Files))
	}
	return changes
}

// maxConflictFindings is how many conflicts are reported one by one.
const maxConflictFindings = 20

// publishCopy publishes a swept copy, and reports each conflict. The outcome's Files are those that count as work.
func publishCopy(s *session.Session, c *private.Copy) (private.Outcome, error) {
	out, err := c.Publish()
	if err != nil {
		return out, finding.Finding{
			Code: finding.PublishFailed, Problem: "the worker's changes could not all be published: " + ui.FirstLine(err.Error()),
			Next: "remove that cause, and run: agentflow runs recover; until then the changes are in " + c.Root(),
		}
	}
	for i, conflict := range out.Conflicts {
		f := finding.Finding{
			Code: finding.PublishConflict, Path: conflict.Path, Problem: "was left as it is, because " + conflict.Cause,
			Next: "compare it with the worker's version, " + conflict.KeptAt,
		}
		if conflict.KeptAt == "" {
			f.Next = "look at it yourself; the worker deleted it, or changed its permissions"
		}
		if i == maxConflictFindings {
			f.Path, f.Problem = "", fmt.Sprintf("%d more of the worker's changes were not published", len(out.Conflicts)-i)
			f.Next = "find the worker's versions in " + path.Join(s.Journal.Dir, run.SetAsideDir)
			s.Report(f)
			break
		}
		s.Report(f)
	}
	out.Files = slices.DeleteFunc(out.Files, workspace.IsBytecode)
	return out, nil
}

// Close removes the copy, unless recovery still has to publish it.
func (w *inCopy) Close(context.Context, bool) {
	if !w.s.SweepPending {
		w.s.Warn(finding.RecordFailed, private.Discard(w.s.Journal.Dir))
	}
}
