package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// pullEvery divides the number of rounds, because one pull takes seconds.
	pullEvery = 10
	// pullTasks is the least number of tasks under each contender's root.
	pullTasks = 25

	pullManifest = "command: echo $AGENTFLOW_TASK > out/$AGENTFLOW_TASK\nwrite: out\nchecks: test -s out/$AGENTFLOW_TASK\n"
	pullProject  = `git init -q && git add -A && git commit -q -m base &&
		bd init --prefix=t --stealth --skip-agents --skip-hooks --non-interactive && bd import ../tasks.jsonl`
)

// pulls times a task from ready to closed in one embedded store, with `worker pull` and with plain
// bd commands.
func (r rig) pulls(ctx context.Context, agentflow string, rounds int) ([]result, error) {
	r, err := r.withTasks(ctx, max(pullTasks, warmUps+rounds), "t-pull", "t-hand")
	if err != nil {
		return nil, err
	}
	turns := []func() (time.Duration, error){
		func() (time.Duration, error) {
			return r.time(ctx, []string{agentflow, "worker", "pull", "--root=t-pull", "--once"})
		},
		func() (time.Duration, error) { return r.byHand(ctx) },
	}
	results, err := interleave([]contender{{name: "agentflow"}, {name: "bd"}}, rounds, func(i int) (time.Duration, error) { return turns[i]() })
	if err != nil {
		return nil, err
	}
	// Count the closed tasks, because a pull that finds nothing to do also exits 0.
	_, closed, err := r.bd(ctx, "list", "--status=closed", "--limit=0")
	if want := len(turns) * (warmUps + rounds); err == nil && len(closed) != want {
		err = fmt.Errorf("%d tasks were closed, and not %d", len(closed), want)
	}
	return results, err
}

// withTasks returns a rig whose workspace is a Git project with that many tasks under each root.
func (r rig) withTasks(ctx context.Context, tasks int, roots ...string) (rig, error) {
	var rows []byte
	for _, root := range roots {
		rows = fmt.Appendf(rows, `{"id":%q,"title":"goal","issue_type":"epic","status":"open"}`+"\n", root)
		for n := range tasks {
			rows = fmt.Appendf(rows, `{"id":"%[1]s%[2]d","title":"task","issue_type":"task","status":"open",`+
				`"dependencies":[{"issue_id":"%[1]s%[2]d","type":"parent-child","depends_on_id":%[1]q}]}`+"\n", root, n)
		}
	}
	r.workspace = filepath.Join(r.dir, "tasks")
	// Switch off bd's optional features for both contenders.
	r.env = append(slices.Clip(r.env), "BD_DISABLE_METRICS=1", "BD_NO_HOOKS=true", "BD_BACKUP_ENABLED=false", "BD_EXPORT_AUTO=false",
		"BEADS_ACTOR=bench", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.test", "GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.test")
	err := errors.Join(
		os.MkdirAll(filepath.Join(r.workspace, "out"), 0o700),
		os.WriteFile(filepath.Join(r.workspace, "out", ".keep"), nil, 0o600),
		os.WriteFile(filepath.Join(r.workspace, "agentflow.yaml"), []byte(pullManifest), 0o600),
		os.WriteFile(filepath.Join(r.dir, "tasks.jsonl"), rows, 0o600),
	)
	if err == nil {
		_, err = r.time(ctx, []string{"sh", "-c", pullProject})
	}
	return r, err
}

func (r rig) byHand(ctx context.Context) (time.Duration, error) {
	claiming, claimed, err := r.bd(ctx, "ready", "--claim", "--parent=t-hand")
	if err != nil || len(claimed) != 1 {
		return 0, errors.Join(fmt.Errorf("it claimed %d tasks", len(claimed)), err)
	}
	showing, _, showErr := r.bd(ctx, "show", claimed[0].ID)
	closing, _, closeErr := r.bd(ctx, "close", claimed[0].ID)
	return claiming + showing + closing, errors.Join(showErr, closeErr)
}

// bd times one call, and returns the issues in its answer.
func (r rig) bd(ctx context.Context, args ...string) (took time.Duration, issues []struct{ ID string }, err error) {
	if took, err = r.time(ctx, append([]string{"bd", "--json", "--quiet"}, args...)); err != nil {
		return 0, nil, err
	}
	printed, err := os.ReadFile(r.log)
	if err == nil && json.Unmarshal(printed, &issues) != nil {
		err = fmt.Errorf("bd %s printed: %s", args[0], printed)
	}
	return took, issues, err
}
