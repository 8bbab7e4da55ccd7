package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/inplace"
)

// A File is a changed file, as a run in place left it.
type File struct {
	Path string `json:"path"`
	// Digest is of the content, or of a link's target. It is empty for a file
	// that was deleted, or could not be read.
	Digest  string `json:"digest"`
	Deleted bool   `json:"deleted"`
}

// String is the path and what became of it. It may hold untrusted text.
func (f File) String() string {
	if f.Deleted {
		return f.Path + " (deleted)"
	}
	return f.Path + " (" + cmp.Or(f.Digest, "unreadable") + ")"
}

// undoState is what a run in place has kept of the files that it may change.
type undoState struct {
	copies *inplace.Backup
	// worked is set once the worker has ended, and changed if there is anything to undo.
	worked, changed bool
	lost            []string
}

// undoBound is lower for a plain command, which must start at once.
func (l *launch) undoBound() inplace.BackupLimit {
	if l.plain() {
		return inplace.BackupLimit{Files: 1000, Bytes: 8 << 20}
	}
	return inplace.BackupLimit{Files: 20_000, Bytes: 256 << 20}
}

func (l *launch) keepCopies(ctx context.Context, before *workspace.Snapshot) (err error) {
	if l.undo.copies, err = inplace.NewBackup(ctx, l.record.Dir, l.place.Boundary, before, l.undoBound()); err != nil {
		return finding.Unwritable(finding.RecordFailed, "no copies can be kept for undoing the run", l.record.Dir, err)
	}
	if unkept := l.undo.copies.Unkept; len(unkept) > 0 {
		l.note("uncopied", map[string]any{"count": len(unkept), "first": unkept[:min(len(unkept), 20)]})
		// A plain command's stderr is its own.
		if !l.plain() {
			l.say(fmt.Sprintf("`runs restore` keeps at most %v of readable files, and could not bring back: %s", l.undoBound(), ui.Some(unkept, 5)))
		}
	}
	return nil
}

// withoutIgnored names, for a task, the ignored files that the worker changed.
// They stay where the checks and later builds use them, and no diff shows them.
func (l *launch) withoutIgnored(ctx context.Context, ignorer *git.Ignorer, changed []string) ([]string, error) {
	work, err := ignorer.Keep(ctx, changed)
	if ignored := outside(work, changed); err == nil && l.task != nil && len(ignored) > 0 {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.IgnoredChanged, Problem: "changed in place and seen by the checks, although Git ignores them: " + some(ignored),
			Next: "look at them or rebuild them; name build output in scratch, or launch without --in-place",
		})
	}
	return work, err
}

// measureInPlace gives the changed files their digests, and seals the copies.
func (l *launch) measureInPlace(e *evidence, after *workspace.Snapshot) {
	if l.undo.copies == nil {
		return
	}
	if !l.plain() {
		for _, rel := range e.changed {
			f := File{Path: rel, Deleted: !after.Has(rel)}
			if sum := after.Digest(rel); sum != "" {
				f.Digest = fsutil.DigestPrefix + sum
			}
			l.result.Files = append(l.result.Files, f)
		}
	}
	// What is unswept is left to recovery, and a plain success is not worth the hashing.
	l.undo.worked = true
	if l.owesSweep || e.plain && e.wanted == 0 && e.judge().state == Done {
		return
	}
	var err error
	l.undo.changed, l.undo.lost, err = l.undo.copies.Seal(after)
	l.warn(finding.RecordFailed, errors.Join(err, l.keepOriginals(e.changed)))
}

// offerUndo follows the verdict.
func (l *launch) offerUndo() {
	if !l.undo.changed || l.result.State == Done {
		return
	}
	if len(l.undo.lost) > 0 {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.RestoreIncomplete, Problem: fmt.Sprintf("changed or deleted, and not among the %v that are kept: %s", l.undoBound(), some(l.undo.lost)),
			Next: "take those from a backup of your own; narrower write paths leave room for more",
		})
	}
	// A blocked run has one request, and its work is wanted.
	if !l.plain() && l.result.State != Blocked {
		l.result.Next = strings.TrimPrefix(l.result.Next+"; to undo its changes: agentflow runs restore "+l.record.ID, "; ")
	}
}

func (l *launch) closeCopies() {
	switch {
	case l.undo.copies == nil:
	case !l.undo.worked, l.result.State == Done:
		l.warn(finding.RecordFailed, l.undo.copies.Drop())
	default:
		l.undo.copies.Close()
	}
}

// filesText is the changed files with their digests, or "".
func (l *launch) filesText() string {
	parts := make([]string, len(l.result.Files))
	for i, f := range l.result.Files {
		parts[i] = f.String()
	}
	return some(parts)
}

// sweepAndSeal also tells, for `runs restore`, what the dead run's worker changed.
func (r *recovery) sweepAndSeal() error {
	var owed owedSweep
	r.past.Last("working", &owed)
	unswept, err := inplace.Recover(r.record.Dir, r.ended(owed), r.sweepAndSalvage)
	r.warn(finding.RecoveryFailed, err)
	return unswept
}
