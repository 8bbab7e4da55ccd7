//go:build !standin

package sandbox

import (
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"agentflow/sandbox/internal/live"
)

// watchedBox opens a sandbox whose watch begins before its first command.
func watchedBox(t *testing.T, root string, rules ...Rule) *Box {
	spec := watched(specFor(t, root, rules...), root)
	box := openBox(t, spec)
	time.Sleep(time.Until(spec.Watch.Since.Add(staleAfter)))
	return box
}

func TestALiveFolderHidesTheUsersSecretsAndNotTheWorkers(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{"ws/.env": "old", "ws/AGENTS.md": "old", "ws/example.env": "example", "ws/.claude/x": "old"})
	time.Sleep(20 * time.Millisecond) // The files are older than the survey.
	box := watchedBox(t, root, Rule{Path: "ws", Access: Write}, Rule{Path: "ws/.env", Access: Hidden},
		Rule{Path: "ws/AGENTS.md", Access: Read}, Rule{Path: "ws/.claude", Access: Read})
	s := startSession(t, box)
	s.await("echo own >own.env; mkdir -p a/.aws; echo own >a/.aws/x; echo own >t; mv t moved.env; mv example.env renamed.env; ln renamed.env linked.env; cp own.env later.env", "")
	time.Sleep(20 * time.Millisecond)
	check(os.RemoveAll(root + "/ws/.claude"))
	for _, file := range []string{"AGENTS.md", ".claude/x", ".env", "user.env", "later.env", "b/.aws/x", "notes"} {
		save(root+"/ws/"+file, "saved")
	}
	s.await("cat .env", "denied")
	s.await("true >>AGENTS.md", "denied")
	s.await("true >>.claude/x", "denied")
	s.await("cat user.env", "denied")
	s.await("cat b/.aws/x", "denied")
	s.await("cat later.env", "denied")
	time.Sleep(100 * time.Millisecond)
	want(t, "the user's edits", s.ask("cat AGENTS.md .claude/x notes"), "savedsavedsaved")
	want(t, "the worker's files", s.ask("cat own.env a/.aws/x moved.env renamed.env linked.env && rm own.env"), "own own own exampleexample")
	must(s.process.Stop())
	want(t, "the new secret is listed", slices.Contains(box.Masked(), root+"/ws/user.env"), true)
}

func TestAShieldFollowsTheUsersFolder(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{
		"ws/.env": "secret", "ws/gone": "", "ws/link": "->gone", "ws/kind": "", "ws/src/": "", "ws/config/private": "secret", "ws/config/a": "a",
	})
	s := startSession(t, watchedBox(t, root, Rule{Path: "ws/.env", Access: Hidden}, Rule{Path: "ws/config/private", Access: Hidden}, Rule{Path: "ws/src", Access: Write}))
	for _, name := range []string{"gone", "link", "kind"} {
		check(os.Remove(root + "/ws/" + name))
	}
	save(root+"/ws/kind/file", "in a folder")
	check(os.Symlink("kind/file", root+"/ws/link"))
	check(os.Rename(root+"/ws/.env", root+"/ws/harmless"))
	check(os.Rename(root+"/ws/config", root+"/ws/settings"))
	check(syscall.Mkfifo(root+"/ws/pipe", 0o600))
	s.await("cat link settings/a", "in a foldera")
	s.await("test -e gone", "denied")
	s.await("test -f harmless -a -f pipe", "")
	want(t, "renamed secrets", s.ask("cat harmless || cat settings/private"), "denied")
	want(t, "the write path", s.ask("echo work >src/a"), "")
	want(t, "the rest", s.ask("true >new || true >kind/new"), "denied")
}

func TestAFolderShownAtAnotherPathIsWatched(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{"ws/data/": "", "lib/data/key": "secret"})
	s := startSession(t, watchedBox(t, root, Rule{Path: "ws/data", Access: Read, Source: root + "/lib/data"}, Rule{Path: "ws/data/key", Access: Hidden}))
	for _, name := range []string{"key", ".env", "plain"} {
		save(root+"/lib/data/"+name, "saved")
	}
	s.await("cat data/plain", "saved")
	s.await("cat data/key || cat data/.env", "denied")
}

func TestFoldersBeyondTheWatchesArePolled(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{"ws/a/b/": ""})
	box := watchedBox(t, root)
	config := box.keeperConfig()
	config.MaxWatches = 1
	box.keeper.Keeper = live.New(config)
	s := startSession(t, box)
	save(root+"/ws/a/b/.env", "secret")
	s.await("cat a/b/.env", "denied")
}

func TestHostSocketsAreMaskedWhereLandlockCannotRefuseThem(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{"ws/src/": "", "lib/": ""})
	defer must(net.Listen("unix", root+"/lib/early one")).Close()
	box := openBox(t, specFor(t, root, Rule{Path: "lib", Access: Read}, Rule{Path: "ws/src", Access: Write}))
	want(t, "without masks", shell(t, box, "test -S '../lib/early one' && echo socket || echo masked") == "socket", !box.keeperConfig().HostSockets)
	config := box.keeperConfig()
	config.HostSockets = true
	box.keeper.Keeper = live.New(config)
	s := startSession(t, box)
	want(t, "from the start", s.ask("test -f '../lib/early one'"), "")
	defer must(net.Listen("unix", root+"/ws/src/late")).Close()
	s.await("test -f src/late", "")
	want(t, "its own server", s.ask("agentflow act serve unix src/own"), "ok")
}
