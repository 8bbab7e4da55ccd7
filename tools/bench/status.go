package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// statuses times the commands that read the whole graph, with n and ten times as many tasks.
func (r rig) statuses(ctx context.Context, agentflow string, n, rounds int) (string, error) {
	var b strings.Builder
	b.WriteString("| Tasks | `status`, ms | `beads explain`, ms | `bd list`, ms | `status` ÷ `bd list` |\n|---|---|---|---|---|\n")
	for _, tasks := range []int{n, 10 * n} {
		sized := r
		sized.dir = filepath.Join(r.dir, fmt.Sprint("status", tasks))
		sized, err := sized.withTasks(ctx, tasks-1, "t-goal")
		if err != nil {
			return "", err
		}
		// A blocked task makes both commands take their slowest path.
		if _, _, err := sized.bd(ctx, "update", "t-goal0", "--status=blocked"); err != nil {
			return "", err
		}
		contenders := []contender{
			{"status", []string{agentflow, "status"}},
			{"explain", []string{agentflow, "beads", "explain", "t-goal"}},
			{"bd", []string{"bd", "list", "--all", "--limit=0", "--json"}},
		}
		results, err := sized.measure(ctx, contenders, rounds)
		if err == nil {
			_, err = sized.time(ctx, contenders[0].argv)
		}
		if err != nil {
			return "", err
		}
		if printed, _ := os.ReadFile(r.log); !strings.Contains(string(printed), fmt.Sprintf("Work (0 of %d closed)", tasks)) {
			return "", fmt.Errorf("status did not see %d tasks:\n%s", tasks, printed)
		}
		status, listing := results[0].quantile(0.5), results[2].quantile(0.5)
		fmt.Fprintf(&b, "| %d | %.0f | %.0f | %.0f | %.2f |\n", tasks, status, results[1].quantile(0.5), listing, status/listing)
	}
	return b.String(), nil
}
