package preflight

import (
	"context"
	"crypto/sha256"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/job"
	"agentflow/internal/testkit/treetest"
)

func TestInputs(t *testing.T) {
	const webLog = `{"type":"user","sessionId":"s1","message":"logged in"}`
	const claudeHistory = `{"type":"user","uuid":"u1","parentUuid":null,"sessionId":"s1","message":{"role":"user","content":"fix it"}}` + "\n"
	a := tree{"ws/a": "123"}
	runPairs(t, map[string]pair{
		"missing":       {with("inputs: a", a), with("inputs:\n- a\n- b"), "input-missing", "agentflow.yaml:4"},
		"dangling link": {with("inputs: b", a, tree{"ws/b": "-> a"}), tree{"ws/b": "-> c"}, "input-missing", ""},
		"loop":          {with("inputs: a", a), tree{"ws/a": "-> a"}, "path-unresolved", ""},
		"folder":        {with("inputs: a", a), tree{"ws/a/": ""}, "input-not-regular", ""},
		"device":        {with("inputs: a", a), tree{"ws/a": "-> /dev/zero"}, "input-not-regular", ""},
		"size":          {with("inputs: [{path: a, bytes: 3}]", a), tree{"ws/a": "1234"}, "input-size-mismatch", "4 bytes, not 3"},
		"size zero":     {with("inputs: [{path: a, bytes: 0}]", tree{"ws/a": ""}), a, "input-size-mismatch", ""},
		"hidden":        {with("inputs: a", a), with("inputs: a\nhide: a"), "grant-protected", "hidden"},
		"budget": {
			with("inputs: [a, ./a, b]\nbudget: {input_bytes: 4}", a, tree{"ws/b": "4"}), tree{"ws/b": "45"}, "input-too-large", "5 bytes in all",
		},
		"transcript": {with("inputs: a", tree{"ws/a": webLog}), tree{"ws/a": claudeHistory}, "input-transcript", "Claude Code"},
		"long transcript": {
			with("inputs: a", a), tree{"ws/a": strings.Repeat(claudeHistory, 1<<20/len(claudeHistory)+1)}, "input-transcript input-too-large", "",
		},
	})
}

func TestInputsThatCannotBeRead(t *testing.T) {
	root := world(t, with("inputs: [a, b]", tree{"ws/a": "", "ws/b": ""}))
	treetest.Unprivileged(t, root)
	wantCodes(t, open(t, Request{}).gather(context.Background(), nil).Check(), "", "")
	treetest.Must(t, os.Chmod("a", 0))
	treetest.Must(t, os.Remove("b"))
	treetest.Must(t, syscall.Mkfifo("b", 0o600))
	wantCodes(t, open(t, Request{}).gather(context.Background(), nil).Check(), "input-unreadable input-not-regular", "permission denied")
}

func TestATasksInputsAreCheckedAndStayInside(t *testing.T) {
	world(t, with("budget: {input_bytes: 3}", tree{"ws/a": "123", "ws/b": "1234", "ws/.env": "", "ws/link": "-> ../home/x", "home/x": ""}))
	got := plan(t, Request{}, &Task{Inputs: []string{"a"}}).Inputs
	if !slices.Equal(got, []job.File{{Path: "a", Size: 3, Sum: sha256.Sum256([]byte("123"))}}) {
		t.Errorf("got %v", got)
	}
	for input, code := range map[string]string{
		"link": "input-outside-workspace", "~/x": "input-outside-workspace", ".env": "grant-protected", "b": "input-too-large", "c": "input-missing",
	} {
		wantCodes(t, refusal(t, &Task{Inputs: []string{input}}), code, "")
	}
}
