package sources

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/run"
)

func plant(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (roots Roots) locate(locator string) (File, bool) {
	files, _ := roots.List()
	if i := slices.IndexFunc(files, func(f File) bool { return f.Locator == locator }); i >= 0 {
		return files[i], true
	}
	return File{}, false
}

func listed(roots Roots) (lines []string) {
	files, gaps := roots.List()
	for _, f := range files {
		lines = append(lines, f.Locator)
	}
	for _, g := range gaps {
		lines = append(lines, string(g.Mark))
	}
	return lines
}

func TestLayouts(t *testing.T) {
	const chats = "Code/User/workspaceStorage/0f/chatSessions/"
	for _, c := range []struct{ files, want string }{
		{".claude/projects/-w/A.jsonl .claude/projects/-w/memory/notes.md .claude/history.jsonl", "claude:A"},
		{".claude/projects/-w/A.jsonl .claude/projects/-x/A.jsonl moved/claude/projects/-w/A.jsonl", "claude:A, claude:A~2, claude:A~3"},
		{".claude/projects/-w/A/subagents/workflows/w/agent-asecret-words-0a1b2c3d.jsonl", "claude:A/0a1b2c3d"},
		{".claude/projects/-w/secret-words.jsonl .claude/projects/-w/A/subagents/agent-secret.jsonl", "misnamed, misnamed"},
		{"moved/codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-A.jsonl .codex/archived_sessions/rollout-x-B.jsonl", "codex:B, codex:A"},
		{".codex/sessions/secret.jsonl .codex/state_5.sqlite", "misnamed"},
		{"moved/copilot/session-state/A/events.jsonl .copilot/session-state/B/workspace.yaml", "copilot:A"},
		{".copilot/session-state/secret/events.jsonl", "misnamed"},
		{"moved/config/" + chats + "A.json .config/Code/User/globalStorage/emptyWindowChatSessions/B.jsonl", "vscode:B, vscode:A"},
		{".config/" + chats + "A.json .config/" + chats + "A.jsonl .config/" + chats + "secret.json", "vscode:A, misnamed"},
		{"state/runs/20260102t030405abcd2345/journal.jsonl state/runs/20260102t030405A_SECRET/journal.jsonl", "agentflow:20260102t030405abcd2345, misnamed"},
	} {
		home, ids := t.TempDir(), strings.NewReplacer("A.", idA+".", "A/", idA+"/", ":A", ":"+idA, "B.", idB+".", "B/", idB+"/", ":B", ":"+idB)
		for name := range strings.FieldsSeq(ids.Replace(c.files)) {
			plant(t, filepath.Join(home, name), "")
		}
		env := map[string]string{
			"HOME": home, "XDG_CONFIG_HOME": home + "/moved/config",
			"CLAUDE_CONFIG_DIR": home + "/moved/claude", "CODEX_HOME": home + "/moved/codex", "COPILOT_HOME": home + "/moved/copilot",
		}
		got := strings.Join(listed(Find(func(name string) string { return env[name] }, home+"/state")), ", ")
		if want := ids.Replace(c.want); got != want {
			t.Errorf("%s: got %q, want %q", c.files, got, want)
		}
	}
}

func TestARootUnderTwoNamesIsListedOnce(t *testing.T) {
	home := t.TempDir()
	plant(t, home+"/dotfiles/projects/-w/"+idA+".jsonl", "")
	check(t, os.Symlink("dotfiles", home+"/.claude"))
	env := map[string]string{"HOME": home, "CLAUDE_CONFIG_DIR": home + "/dotfiles"}
	if got := listed(Find(func(name string) string { return env[name] }, "")); !slices.Equal(got, []string{"claude:" + idA}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyRegularFilesAreRead(t *testing.T) {
	for name, replace := range map[string]func(path string) error{
		"link": func(path string) error { return os.Symlink(path+".old", path) },
		"pipe": func(path string) error { return syscall.Mkfifo(path, 0o600) },
	} {
		home := t.TempDir()
		path := plant(t, home+"/.claude/projects/-w/"+idA+".jsonl", asked+answered)
		before, _ := rootsIn(home).locate("claude:" + idA)
		got := []string{brief(before.Scan())}
		check(t, os.Rename(path, path+".old"))
		check(t, replace(path))
		after, _ := rootsIn(home).locate("claude:" + idA)
		got = append(got, brief(before.Scan()), brief(after.Scan()))
		if want := []string{"complete /w", "unknown unreadable", "unknown not-regular"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestFoldersThatCannotBeListed(t *testing.T) {
	home := t.TempDir()
	plant(t, home+"/.claude/projects/-w/"+idA+".jsonl", "")
	check(t, os.Symlink("-w", home+"/.claude/projects/-x"))
	check(t, os.Mkdir(home+"/.codex", 0o700))
	check(t, os.Symlink("sessions", home+"/.codex/sessions")) // Unlike a mode, a loop stops root too.
	if got, want := listed(rootsIn(home)), []string{"claude:" + idA, "not-regular", "unreadable"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGrowingFile(t *testing.T) {
	home := t.TempDir()
	path := plant(t, home+"/.claude/projects/-w/"+idA+".jsonl", asked+answered)
	file, opened, err := openSource(path)
	check(t, err)
	defer file.Close()
	plant(t, path, asked+answered+asked)
	f, _ := rootsIn(home).locate("claude:" + idA)
	s := Session{File: f}
	s.readFile(file, opened)
	if brief(s) != "complete /w growing" || s.Stamp == f.Stamp {
		t.Errorf("got %q, with a stamp that must differ from the file's: %+v", brief(s), s.Stamp)
	}
	if got := brief(f.Scan()); got != "cut-off /w" {
		t.Errorf("once it is still, got %q", got)
	}
}

func TestARealJournal(t *testing.T) {
	home := t.TempDir()
	journal, err := run.Create(home+"/state", run.Origin{Workspace: "/w\xff"})
	check(t, err)
	check(t, journal.Note(run.Ended.With(run.Ending{Result: run.Result{State: run.Blocked}})))
	check(t, journal.Close())
	f, _ := rootsIn(home).locate("agentflow:" + journal.ID)
	if got := brief(f.Scan()); got != "complete /w\xff" {
		t.Errorf("got %q", got)
	}
}

func TestResume(t *testing.T) {
	for want, f := range map[string]File{
		"claude --resume " + idA:  {Provider: Claude, ID: idA + "/0a1b2c3d"},
		"codex resume " + idA:     {Provider: Codex, ID: idA},
		"copilot --resume=" + idA: {Provider: Copilot, ID: idA},
	} {
		if got := strings.Join(Session{File: f}.Resume(), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for names, want := range map[string][]string{
		`{"folder":"file:///a%20b"}`:                    {"code", "/a b"},
		`{"workspace":"file:///a.code-workspace"}`:      {"code", "/a.code-workspace"},
		`{"folder":"vscode-remote://ssh-remote%2Bh/a"}`: {"code", "--folder-uri", "vscode-remote://ssh-remote%2Bh/a"},
		`{"folder":"--install-extension=x"}`:            nil,
	} {
		storage := t.TempDir()
		plant(t, storage+"/workspace.json", names)
		if got := (Session{File: File{Provider: VSCode}, Workspace: vscodeWorkspace(storage)}).Resume(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}
