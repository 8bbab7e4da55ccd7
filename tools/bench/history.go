package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// A race compares one history command with a tool that does only the unavoidable part of its job.
type race struct {
	job, target string
	ours        []string
	// wantOutput must appear in the output, to show that the job was done.
	wantOutput string
	theirs     contender
	// removeIndex makes each timed run start without an index.
	removeIndex bool
}

// histories measures the history at n sessions, and at ten times as many.
func (r rig) histories(ctx context.Context, agentflow string, n, rounds int) (string, error) {
	var b strings.Builder
	b.WriteString("| Sessions | MB | Job | agentflow, ms | Peer | Peer, ms | Ratio | Target | agentflow's peak memory, MB |\n|---|---|---|---|---|---|---|---|---|\n")
	for _, sessions := range []int{n, 10 * n} {
		r.workspace = filepath.Join(r.dir, fmt.Sprint("sessions", sessions))
		r.env = []string{"HOME=" + r.workspace, "PATH=" + os.Getenv("PATH")}
		size, err := r.plantSessions(sessions)
		if err != nil {
			return "", err
		}
		homes := []string{".claude", ".codex", ".copilot", ".config"}
		for _, c := range []race{
			{"first refresh", "2", []string{"refresh"}, fmt.Sprintf("%d indexed: %d added", sessions, sessions-summarized(sessions)),
				contender{"sha256sum", []string{"xargs", "-a", "files", "sha256sum"}}, true},
			{"unchanged refresh", "3", []string{"refresh"}, fmt.Sprintf("%d unchanged", sessions),
				contender{"find", append(append([]string{"find"}, homes...), "-type", "f", "-printf", `%s %T@\n`)}, false},
			{"search", "0.1", []string{"search", "flaky", needle, "test"}, "fresh, summary only)\n  goal:       Mend the flaky " + needle,
				contender{"rg", append([]string{"rg", "-l", needle}, homes...)}, false},
		} {
			row, err := r.race(ctx, agentflow, c, max(1, rounds*n/sessions/4))
			if err != nil {
				return "", fmt.Errorf("%s: %w", c.job, err)
			}
			fmt.Fprintf(&b, "| %d | %.0f | %s |\n", sessions, float64(size)/1e6, row)
		}
		if err := fsutil.RemoveAll(r.workspace); err != nil {
			return "", err
		}
	}
	return b.String(), nil
}

func (r rig) historyState() string { return filepath.Join(r.workspace, ".local", "state", "agentflow") }

func (r rig) race(ctx context.Context, agentflow string, c race, rounds int) (string, error) {
	var peak int64
	ours := contender{"agentflow", append([]string{agentflow, "history"}, c.ours...)}
	if c.removeIndex {
		rounds = max(1, rounds/2)
	}
	results, err := interleave([]contender{ours, c.theirs}, rounds, func(i int) (time.Duration, error) {
		if i == 1 {
			return r.time(ctx, c.theirs.argv)
		}
		if c.removeIndex {
			if err := os.RemoveAll(filepath.Join(r.historyState(), state.HistoryDir, "index.db")); err != nil {
				return 0, err
			}
		}
		took, memory, err := r.timeAndMemory(ctx, ours.argv)
		printed, readErr := os.ReadFile(r.log)
		peak = max(peak, memory)
		if err == nil && (!strings.Contains(string(printed), c.wantOutput) || strings.Contains(string(printed), "marked:")) {
			err = fmt.Errorf("it should say %q and mark nothing:\n%s", c.wantOutput, printed)
		}
		return took, errors.Join(err, readErr)
	})
	if err != nil {
		return "", err
	}
	a, b := results[0].quantile(0.5), results[1].quantile(0.5)
	return fmt.Sprintf("%s | %.0f | %s | %.0f | %.2f | %s | %.0f", c.job, a, c.theirs.name, b, a/b, c.target, float64(peak)/1e6), nil
}

// needle is in one session and in its summary.
const needle = "windlass"

// summarized returns how many of n sessions have a summary.
func summarized(n int) int { return (n + 9) / 10 }

// plantSessions writes n sessions of 200 kB on average, a quarter for each provider.
func (r rig) plantSessions(n int) (size int, err error) {
	var paths []string
	for i := range n {
		name, text := sampleSession(i)
		path := filepath.Join(r.workspace, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return 0, err
		}
		size, paths = size+len(text), append(paths, name)
	}
	shelf, err := summaries.Open(r.historyState())
	if err != nil {
		return 0, err
	}
	roots := sources.Find(func(name string) string { return map[string]string{"HOME": r.workspace}[name] }, r.historyState())
	files, _ := roots.List()
	for i := 0; i < len(files); i += 10 {
		subject := fmt.Sprint("part", i)
		if i == 0 {
			subject = needle
		}
		summary := summaries.Summary{Goal: "Mend the flaky " + subject + " test", Outcome: "It raced the store, and now waits for the write to end"}
		if err := shelf.Write(shelf.Key.Entry(roots, files[i].Scan()), summary, summaries.ByUser); err != nil {
			return 0, err
		}
	}
	return size, os.WriteFile(filepath.Join(r.workspace, "files"), []byte(strings.Join(paths, "\n")), 0o600)
}

// sampleSession returns the path and the content of a session's file. Each turn has a short
// message, and a tool's output of JSON-escaped source code.
func sampleSession(i int) (name, text string) {
	id, project := fmt.Sprintf("%08x-0000-4000-8000-%012x", i, i), i/4%50
	cwd := fmt.Sprintf(`"cwd":"/srv/project%d"`, project)
	output := `"` + strings.Repeat(`func open(name string) error {\n\tlog.Print(\"opening the store, which may take a while\")\n}\n`, 38) + `"`
	ask, head, turn, tail := `"Find out why the test fails, and mend it"`, "", "", ""
	if i == 0 {
		ask = `"Mend the ` + needle + `"`
	}
	stamp := `"timestamp":"2026-03-31T09:00:00.000Z","id":"` + id + `"`
	switch i % 4 {
	case 0:
		name = fmt.Sprintf(".claude/projects/-srv-project%d/%s.jsonl", project, id)
		turn = `{"type":"user",` + cwd + `,` + stamp + `,"message":{"role":"user","content":[{"type":"tool_result","content":` + output + "}]}}\n" +
			`{"type":"assistant",` + cwd + `,` + stamp + `,"message":{"content":[{"type":"text","text":` + ask + `}],"stop_reason":"end_turn","usage":{"input_tokens":60,"output_tokens":10}}}` + "\n"
	case 1:
		name = fmt.Sprintf(".codex/sessions/2026/%02d/%02d/rollout-2026-03-31T09-00-00-%s.jsonl", 1+project/25, 1+project%25, id)
		head = `{"type":"session_meta","payload":{` + cwd + "}}\n"
		turn = `{"type":"response_item",` + stamp + `,"payload":{"type":"function_call_output","output":` + output + "}}\n" +
			`{"type":"event_msg",` + stamp + `,"payload":{"type":"task_complete","last_agent_message":` + ask + "}}\n"
	case 2:
		name = ".copilot/session-state/" + id + "/events.jsonl"
		head, tail = `{"type":"session.start","data":{"context":{`+cwd+"}}}\n", `{"type":"session.shutdown","data":{}}`+"\n"
		turn = `{"type":"user.message",` + stamp + `,"data":{"content":` + ask + "}}\n" +
			`{"type":"tool.execution_complete",` + stamp + `,"data":{"result":{"content":` + output + "}}}\n"
	default:
		name = fmt.Sprintf(".config/Code/User/workspaceStorage/%032x/chatSessions/%s.jsonl", project, id)
		head = `{"kind":0,"v":{"version":3,"requests":[]}}` + "\n"
		turn = `{"kind":2,"k":["requests"],"v":[{` + stamp + `,"message":{"text":` + ask + `},"response":[{"value":` + output + `}],"modelState":{"value":1}}]}` + "\n"
	}
	// From 20 to 380 kB.
	return name, head + strings.Repeat(turn, (22_000+i/4%10*40_000)/len(turn)) + tail
}
