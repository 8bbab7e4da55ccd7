package workdir

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/run/contract"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher/internal/entrypoint"
	"agentflow/sandbox"
)

// This file gives a task's worker the user's version of the scripts that its stage runs, in place
// of the version that workers left.

// stage returns what the stage runs. A command that the user typed for a writer is not part of it.
func (r Request) stage() entrypoint.Stage {
	j := r.Job
	stage := entrypoint.Stage{Dir: j.Start, Writes: j.Role.Traits().Writes}
	if j.Agent == nil && (!r.Typed || !stage.Writes) {
		words := make([]string, len(j.Command))
		for i, word := range j.Command {
			words[i] = ui.Word(word)
		}
		stage.Scripts = append(stage.Scripts, strings.Join(words, " "))
	}
	for _, p := range slices.Concat(j.Progress, j.Success, j.Failure) {
		if p.Kind == contract.Command {
			stage.Scripts = append(stage.Scripts, p.Value)
		}
	}
	return stage
}

// readSide returns rel as it is in root. It follows no link.
func readSide(root *os.Root, rel string) diff.Side {
	if inplace.Blocked(root, rel) {
		return diff.Side{}
	}
	return new(diff.Budget).Read(root, rel)
}

// injectStageScripts puts the checkout's version of the stage's scripts into the worktree. It returns
// those that cover other work, and that the worker therefore may not write: an edit would undo that work.
func (c *common) injectStageScripts(ctx context.Context, in *injector) (covered []string, err error) {
	j, stage := in.job, c.request.stage()
	checkout, err := os.OpenRoot(j.Workspace)
	if err != nil {
		return nil, err
	}
	defer checkout.Close()
	tree, err := os.OpenRoot(in.tree.Dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	scripts := entrypoint.OfStage(stage, entrypoint.Work{Root: j.Workspace, Changed: in.tree.ChangedFiles(), Read: func(rel string) diff.File {
		if fsutil.WithinAny(slices.Concat(in.injected, in.tree.Submodules), rel) || c.hidden(rel) || workspace.InControl(rel) != "" {
			return diff.File{}
		}
		return diff.File{Old: readSide(checkout, rel), New: readSide(tree, rel)}
	}})
	rels, err := in.withoutBuildOutput(ctx, slices.Sorted(maps.Keys(scripts)))
	if err != nil {
		return nil, err
	}
	var replaced []string
	for _, rel := range rels {
		side := scripts[rel]
		if side.Mode == "" && fsutil.Exists(filepath.Join(j.Workspace, rel)) {
			continue // The checkout has a folder there. Its scripts are injected one by one.
		}
		if err := in.inject(ctx, rel, placeSide(side, filepath.Join(j.Workspace, rel))); err != nil {
			return nil, err
		}
		in.scripts = append(in.scripts, rel)
		if in.tree.Changed(rel) {
			replaced = append(replaced, rel)
		}
		if in.tree.Changed(rel) && side.Mode != "" && side.Mode != diff.ModeLink && !slices.Contains(j.Place.Write, rel) {
			covered = append(covered, rel)
		}
	}
	if len(replaced) > 0 {
		c.s.Say("the stage runs your checkout's version of " + ui.Summarize(replaced) + ", and not the work's")
	}
	return covered, nil
}

// withoutBuildOutput leaves out the files that Git ignores and that the worktree does not have.
// A stage that runs such a file must build it from the work.
func (in *injector) withoutBuildOutput(ctx context.Context, rels []string) ([]string, error) {
	loose := slices.DeleteFunc(slices.Clone(rels), in.tree.Committed)
	if len(loose) == 0 {
		return rels, nil
	}
	ignorer, err := in.job.Repo.Ignorer(ctx, in.job.Workspace, loose)
	if err != nil {
		return nil, err
	}
	kept, err := ignorer.Keep(ctx, slices.Clone(loose))
	return slices.DeleteFunc(rels, func(rel string) bool { return slices.Contains(loose, rel) && !slices.Contains(kept, rel) }), err
}

// placeSide makes the file or link that side describes. A file that was too large to read is copied from source.
func placeSide(side diff.Side, source string) placer {
	switch {
	case side.Omitted != "":
		return copyOf(source)
	case side.Mode == "":
		return func(*os.Root, string) error { return nil }
	case side.Mode == diff.ModeLink:
		return linkTo(string(side.Content))
	}
	return func(dst *os.Root, rel string) error { return dst.WriteFile(rel, side.Content, permissionsOf(side)) }
}

func permissionsOf(side diff.Side) os.FileMode {
	if side.Mode == diff.ModeProgram {
		return 0o755
	}
	return 0o644
}

// Extras also shows the worker the stage's scripts as they were before the runs of its own series,
// or of the series that it reviews. Those runs wrote the user's folder itself.
func (w *inPlace) Extras(ctx context.Context, use Purpose) (Extras, error) {
	e, err := w.common.Extras(ctx, use)
	if err != nil || use != ForWorker || w.request.Task == nil || w.layout.Obstacle != nil {
		return e, err
	}
	if err := w.mountStageScripts(&e); err != nil {
		return Extras{}, errors.Join(err, e.Discard())
	}
	return e, nil
}

func (w *inPlace) mountStageScripts(e *Extras) error {
	j := w.request.Job
	root, err := os.OpenRoot(j.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	work, err := w.beforeEarlierRuns(root)
	if err != nil || len(work.Changed) == 0 {
		return err
	}
	scripts := entrypoint.OfStage(w.request.stage(), work)
	var shown, unshown []string
	for i, rel := range slices.Sorted(maps.Keys(scripts)) {
		side, source := scripts[rel], filepath.Join(e.dir, "scripts", strconv.Itoa(i))
		if _, changed := slices.BinarySearch(work.Changed, rel); !changed {
			continue
		}
		if !j.Backend.Mounts() || !isRegular(side) || !isRegular(work.Read(rel).New) {
			unshown = append(unshown, rel)
			continue
		}
		if err := errors.Join(writeNew(source, side.Content), os.Chmod(source, permissionsOf(side))); err != nil {
			return err
		}
		shown, e.Rules = append(shown, rel), append(e.Rules, sandbox.Rule{Path: w.layout.Place.Abs(rel), Access: sandbox.Read, Source: source})
	}
	if len(unshown) > 0 {
		return finding.Finding{
			Code: finding.StageScriptChanged, Problem: "earlier runs in your folder changed these files, which this stage runs: " + ui.Summarize(unshown),
			Next: "put them back; or, if the changes are right, look at the work yourself and close the task with `agentflow beads except`",
		}
	}
	if len(shown) > 0 {
		w.s.Say("the stage runs the earlier version of " + ui.Summarize(shown) + ", and not the work's")
	}
	return nil
}

func isRegular(s diff.Side) bool {
	return s.Omitted == "" && (s.Mode == diff.ModeFile || s.Mode == diff.ModeProgram)
}

// beforeEarlierRuns returns the user's folder as it is, and as it would be without the changes of earlier runs.
func (w *inPlace) beforeEarlierRuns(root *os.Root) (entrypoint.Work, error) {
	var dirs []string
	for _, past := range w.earlierRuns() {
		dirs = append(dirs, past.dir)
	}
	traces, err := inplace.Traces(w.request.Job.Workspace, dirs)
	var unrecorded []string
	for _, series := range w.series() {
		unrecorded = slices.AppendSeq(unrecorded, maps.Keys(series.Last.Files))
	}
	unrecorded = union(slices.DeleteFunc(unrecorded, func(rel string) bool { _, traced := traces[rel]; return traced }), nil)
	maps.DeleteFunc(traces, func(rel string, t inplace.Trace) bool {
		return !isFile(t.Before()) && !isFile(t.After()) || !t.Applies(root, rel)
	})
	changed := union(unrecorded, slices.Collect(maps.Keys(traces)))
	return entrypoint.Work{Root: w.request.Job.Workspace, Changed: changed, Read: func(rel string) diff.File {
		if w.hidden(rel) || job.Under(w.layout.Place.Scratch, rel) != "" {
			return diff.File{}
		}
		now := readSide(root, rel)
		files := []diff.File{{Path: rel, Old: now, New: now}}
		if t, traced := traces[rel]; traced {
			files[0].Old = t.Original(new(diff.Budget))
		} else if _, found := slices.BinarySearch(unrecorded, rel); found {
			files[0].Old = diff.Side{Omitted: diff.NoCopy}
		}
		w.omitHiddenVersions(files)
		return files[0]
	}}, err
}
