package launcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/entrypoint"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/testchange"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

// compareWithBase records which tests and which entry points of the checks the work changed. It
// returns the files with which the checks must also pass, which is nil for most work.
func compareWithBase(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, facts verdict.Facts) (atBase map[string]diff.Side, err error) {
	writes, checks := p.Job.Role.Traits().Writes, p.unprovedChecks()
	hasWork := writes && len(p.Job.Place.Write) > 0 && (!p.plain() || len(checks) > 0)
	isReview := p.task != nil && p.Job.Role.Traits().SeesWork && len(checks) > 0 && facts.NeedChecks()
	if !hasWork && !isReview || facts.Changes.Err != nil || s.SweepPending || ctx.Err() != nil {
		return nil, ctx.Err()
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("comparing the work with its base: %w", err)
			s.Warn(finding.RunIncomplete, err)
		}
	}()
	changed, err := ws.SinceBase(ctx)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	var readErr error
	atBase = entrypoint.AtBase(checks, entrypoint.Work{Root: p.Job.Workspace, Changed: changed, Read: func(rel string) diff.File {
		files, err := ws.Versions(ctx, []string{rel})
		if readErr = cmp.Or(readErr, err); err != nil {
			return diff.File{}
		}
		return files[0]
	}})
	entryPoints := slices.Sorted(maps.Keys(atBase))
	c := run.Comparison{EntryPoints: entryPoints[:min(len(entryPoints), ui.MaxNamed)]}
	if rels := testchange.Relevant(changed); writes && len(rels) > 0 {
		files, err := ws.Versions(ctx, rels)
		if err != nil {
			return nil, err
		}
		c.Tests = testchange.Compare(files, s.Secrets.Known.Redact)
		maps.Copy(atBase, testchange.Dropped(files, func(rel string) bool { _, found := atBase[rel]; return found }))
	}
	// A tool may ignore a file that has conflict markers, and then pass for the wrong reason.
	for _, rel := range ws.Layout().Conflicts.InBase {
		if _, judges := atBase[rel]; judges {
			atBase[rel] = diff.Side{Omitted: diff.InConflict}
		}
	}
	if len(c.EntryPoints)+len(c.Tests.Files) > 0 {
		s.Result.EntryPoints, s.Result.Tests = c.EntryPoints, c.Tests
		s.Note(run.Compared.With(c))
	}
	return atBase, readErr
}

// unprovedChecks returns the checks whose entry points have not been compared with the base yet. A
// review leaves out the checks that proved the work, and all of them if a person has accepted the work.
func (p plan) unprovedChecks() []string {
	if p.task == nil || !p.Job.Role.Traits().SeesWork {
		return p.Job.Checks
	}
	return slices.DeleteFunc(slices.Clone(p.Job.Checks), func(check string) bool {
		return !slices.ContainsFunc(p.task.Flow.Subjects, func(s task.Series) bool {
			return len(s.ByHand) == 0 && slices.ContainsFunc(s.Tasks, func(t task.Task) bool { return !slices.Contains(t.Evidence.Checks, check) })
		})
	})
}

// describeBase returns the facts about the result of compareWithBase.
func describeBase(p plan, atBase map[string]diff.Side, err error) verdict.BaseChecks {
	b := verdict.BaseChecks{Checks: verdict.Checks{Err: err}, Task: p.Task, Files: slices.Sorted(maps.Keys(atBase))}
	for _, rel := range b.Files {
		if side := atBase[rel]; side.Omitted != "" {
			b.Unknown = append(b.Unknown, rel)
		} else if side.Mode == "" {
			b.Added = append(b.Added, rel)
		}
	}
	return b
}
