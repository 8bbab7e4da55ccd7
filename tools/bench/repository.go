package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/finding"
)

// commitAll commits every file, packs the objects as in a fresh clone, and syncs the disk.
const commitAll = `git init -q && git -c core.bigFileThreshold=1 add -A &&
	git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit -q -m base && git repack -adq --window=0 && sync -f .`

// sourceFiles returns n files of about a kilobyte, twenty to a folder. Each folder is a Go package.
func sourceFiles(n int) map[string]string {
	files := map[string]string{}
	for i := range n {
		files[sourcePath(i)] = fmt.Sprintf("package p\n\n%s\nfunc Convert%d(pages int) int { return pages * %[2]d }\n",
			strings.Repeat("// Each table, and each figure, is checked against the original.\n", 15), i)
	}
	return files
}

func sourcePath(i int) string {
	return fmt.Sprintf("src/area%02d/package%02d/convert_%d.go", i/1000, i/20%50, i)
}

func (r rig) repository(ctx context.Context, name string, files map[string]string) (rig, error) {
	r, err := r.withWorkspace(name, files)
	if err == nil {
		_, err = r.output(ctx, "sh", "-c", commitAll)
	}
	return r, err
}

// inRepository measures what a repository adds to a launch in an empty folder.
func (r rig) inRepository(ctx context.Context, agentflow string, rounds int) (string, error) {
	const full = 50_000
	n := min(full, 1000*rounds)
	files := sourceFiles(n)
	files["out/notes.txt"] = "notes\n"
	large, err := r.repository(ctx, "repository", files)
	if err != nil {
		return "", err
	}
	contenders := []contender{
		launch(agentflow, nil, "true"),
		launch(agentflow, []string{"--write=out"}, "true"), {"`find`", []string{"find", "."}},
		launch(agentflow, []string{"--write=."}, "true"), {"`find -size`", []string{"find", ".", "-size", "+0"}},
	}
	t, err := interleave(contenders, max(min(rounds, 5), rounds/4), func(i int) (time.Duration, error) {
		if i == 0 {
			return r.time(ctx, contenders[i].argv)
		}
		took, err := large.time(ctx, contenders[i].argv)
		if printed, _ := os.ReadFile(r.log); err == nil && contenders[i].argv[0] == "find" && strings.Count(string(printed), ".go\n") != n {
			err = errors.New("it did not list every file")
		}
		return took, err
	})
	if err != nil {
		return "", err
	}
	some := goal{fmt.Sprintf("%d files, one small folder writable", n), t[1].minusMedian(t[0]), t[2], 2}
	all := goal{fmt.Sprintf("%d files, all writable", n), t[3].minusMedian(t[0]), t[4], 3}
	if n < full {
		some.maxRatio, all.maxRatio = 0, 0 // The goals are set for the full size alone.
	}
	return goalTable(some, all), large.walksAll(ctx, agentflow, filepath.Dir(sourcePath(n-1)))
}

// walksAll verifies that a launch really inspects dir: it must hide a secret there before the run,
// and sweep a control file there afterwards.
func (r rig) walksAll(ctx context.Context, agentflow, dir string) error {
	if err := os.WriteFile(filepath.Join(r.workspace, dir, ".env"), []byte("SECRET"), 0o600); err != nil {
		return err
	}
	printed, err := r.output(ctx, launch(agentflow, []string{"--write=out"}, "sh", "-c", "cat "+dir+"/.env "+dir+"/*.go; true").argv...)
	if strings.Contains(printed, "SECRET") || !strings.Contains(printed, "func Convert") {
		return errors.Join(errors.New("a secret deep in the repository was not hidden"), err)
	}
	printed, err = r.output(ctx, launch(agentflow, []string{"--write=."}, "touch", dir+"/.mcp.json").argv...)
	if !strings.Contains(fmt.Sprint(printed, err), finding.ControlFileCreated) {
		return errors.Join(errors.New("a control file deep in the repository was not swept"), err)
	}
	return nil
}
