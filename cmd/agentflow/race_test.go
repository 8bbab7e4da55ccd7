//go:build integration

package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEightLaunchesStartOneWorker(t *testing.T) {
	t.Parallel()
	inBothPlaces(t, func(t *testing.T, inGit bool) {
		p := newProject(t, "agentflow.yaml", "command: echo STARTED; read go; echo x > out\nwrite: out\nchecks: test -s out\n").withTasks(inGit, "t-1")
		var calls []*call
		for range 8 {
			calls = append(calls, p.start("launch", "t-1", "--actor", "same", "--json"))
		}
		// The winner is held until every other launch has had its chance.
		started := func(c *call) bool { return strings.Contains(c.stderr.String(), "STARTED") }
		var winners []*call
		for _, c := range calls {
			eventually(t, "it starts or is refused", func() bool { return c.over() || started(c) })
			if started(c) {
				winners = append(winners, c)
			} else {
				want(t, "a loser's findings", codes(c.exits(125).result()), "task-taken")
			}
		}
		if len(winners) != 1 {
			t.Fatalf("%d workers started", len(winners))
		}
		r := winners[0].send("go").exits(0).result()
		task := p.task("t-1")
		want(t, "task", fmt.Sprint(task.Status, " ", task.Assignee, " ", len(task.Comments)), "closed same/"+r.Run+" 1")
	})
}

func TestTwoHundredLaunchesLeaveNothing(t *testing.T) {
	t.Parallel()
	const lanes, each = 8, 25
	p := newProject(t, "shared/sibling", "untouched\n", ".env", "KEY=made-up\n")
	commitAll(t, p.dir)
	// Each lane saves a file of its own by rename, beside the other lanes' files.
	const script = `exec 9<&0; sleep 300 &
		{ cat shared/$1 2>/dev/null; echo $2; } > shared/$1.new && mv shared/$1.new shared/$1 && echo $2 > out/$1/$2 && echo ok`
	start := func(lane, n int) *call {
		name := fmt.Sprint("lane", lane)
		return p.start("launch", "--json", "--write", "shared/"+name, "--write", "out/"+name+"/", "--", "sh", "-c", script, "sh", name, fmt.Sprint(n))
	}
	running, counts := make([]*call, lanes), make([]int, lanes)
	for finished := 0; finished < lanes*each; {
		for lane := range lanes {
			if running[lane] == nil && counts[lane] < each {
				running[lane] = start(lane, counts[lane])
			}
		}
		over := func(c *call) bool { return c != nil && c.over() }
		eventually(t, "a launch ends", func() bool { return slices.ContainsFunc(running, over) })
		lane := slices.IndexFunc(running, over)
		r := running[lane].exits(0).leavesNoProcess().result()
		want(t, "findings", fmt.Sprint(r.Findings), "[]")
		want(t, "changed", strings.Join(r.Changed, " "), fmt.Sprintf("out/lane%d/%d shared/lane%[1]d", lane, counts[lane]))
		running[lane] = nil
		counts[lane]++
		finished++
	}

	for lane := range lanes {
		text, err := os.ReadFile(filepath.Join(p.dir, "shared", fmt.Sprint("lane", lane)))
		check(t, err)
		want(t, "lines in a lane's file", len(strings.Fields(string(text))), each)
	}
	status := strings.Split(p.git("status", "--porcelain", "--untracked-files=all", "--ignored"), "\n")
	want(t, "new files", len(status), lanes*each+lanes)
	want(t, "files in TMPDIR", fmt.Sprint(filesIn(t, p.root+"/tmp")), "[]")
	kept := map[string]int{}
	for _, name := range filesIn(t, p.root+"/home") {
		// What undoing needs is kept, and so are the caches.
		if !regexp.MustCompile(`/agentflow/(runs/[^/]+/undo|copies|gitviews|surveys)/|/fingerprint.key$`).MatchString(name) {
			kept[path.Base(name)]++
		}
	}
	want(t, "files in HOME", fmt.Sprint(kept), "map[.count:1 journal.jsonl:200 output.log:200 usage.jsonl:1]")
}
