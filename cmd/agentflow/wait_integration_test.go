//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"agentflow/internal/testkit/modeltest"
)

// server listens at once, and is healthy from its third request on.
const server = `use IO::Socket::INET;
$SIG{PIPE} = 'IGNORE';
my $l = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 5, ReuseAddr => 1) or die;
for (my $n = 1; my $c = $l->accept; $n++) {
	while (<$c>) { last if /^\r?$/ }
	print $c "HTTP/1.0 ", ($n > 2 ? $ARGV[1] : 503), " x\r\n\r\n";
}`

// A waitCase is one script under one contract. Flags are separated by " ; ".
type waitCase struct {
	name, flags, script string
	exit                int
	reason, last        string
}

func waitCases() []waitCase {
	return []waitCase{
		{"a build", "", "echo compiling; echo x > out/bin", 0, "ended cleanly", "success exit:0"},
		{"a broken build", "", "echo compiling; exit 1", 1, "exited with status 1", "failure exit:1"},
		{"a build and its product", "success=file:out/bin ; success=exit:0", "echo x > out/bin", 0, met, "success exit:0"},
		{"a build with no product", "success=file:out/bin", "echo compiled", 1, "`file:out/bin` never held", "progress output"},
		{"a build that hides its error", "failure=output:^error:", "echo 'error: no' >&2; exit 0", 1, "`output:^error:` held", "failure output:^error:"},
		{"a server's banner", `success=output:listening on \d+`, "echo listening on 80" + hang, 0, met, `success output:listening on \d+`},
		{"a server's port", "success=tcp:PORT", "sleep 0.5; perl server.pl PORT 200", 0, met, "success tcp:localhost:PORT"},
		{"a server's health", "success=http://localhost:PORT/up", "perl server.pl PORT 200", 0, met, "success http://localhost:PORT/up"},
		{"an unhealthy server", "success=http:PORT ; deadline=2s", "perl server.pl PORT 500", 124, "deadline of 2s", ""},
		{"a server that exits", "success=tcp:PORT ; failure=exit", "true", 1, "`exit` held, with status 0", "failure exit"},
		{"a silent hang", "silence=1s", "true" + hang, 124, "printed nothing for 1s", ""},
		{"a chatty hang", "progress=output:^step ; silence=2s", "echo step 1; while sleep 0.1; do echo retrying; done", 124, "no progress for 2s", "progress output:^step"},
		{"endless progress", "deadline=2s", "while echo step; do sleep 0.1; done", 124, "deadline of 2s", "progress output"},
		{"progress by pattern", "progress=output:^step ; silence=3s", fmt.Sprintf(sixTimes, "echo step"), 0, "ended cleanly", "success exit:0"},
		{"progress by file", "progress=changed:out/log ; silence=3s", fmt.Sprintf(sixTimes, "echo >> out/log"), 0, "ended cleanly", "success exit:0"},
		{"progress by report", "silence=3s", fmt.Sprintf(sixTimes, "agentflow report progress"), 0, "ended cleanly", "success exit:0"},
		{"a report that is not counted", "progress=changed:out/log ; silence=1s", "while agentflow report progress; do sleep 0.2; done", 124, "no progress", ""},
		{"a file that only stays", "progress=file:out/old ; silence=1s", "true" + hang, 124, "no progress", ""},
		{"a stale file", "success=changed:out/old", "true", 1, "never held", ""},
		{"an old product", "success=file:out/old", "chmod 600 out/old; sleep 1", 1, "was there before the command started", ""},
		{"an old folder", "success=exists:out", "true", 1, "was there before the command started", ""},
		{"an old product, moved away and back", "success=file:out/old", "mv out/old out/a; sleep 0.5; mv out/a out/old", 1, "never held", ""},
		{"an old product, deleted", "success=file:out/old", "rm out/old; sleep 0.5", 1, "never held", ""},
		{"a product written again", "success=file:out/old", "echo old > out/old" + hang, 0, met, "success file:out/old"},
		{"an old failure file", "failure=file:out/old", "true" + hang, 1, "`file:out/old` held", "failure file:out/old"},
		{"a pipeline that hides a failure", "success=command:false | cat", "true", 1, "never held", ""},
		{"a pipeline that is cut short", "success=command:yes | head -n 1", "true", 0, met, "success command:yes | head -n 1"},
		{"a rewritten file", "success=changed:out/old", "echo new > out/old" + hang, 0, met, "success changed:out/old"},
		{"success and failure in one line", "success=output:done ; failure=output:errors", "echo done, with errors" + hang, 1, "`output:errors` held", "failure output:errors"},
		{"success and a failure file", "success=output:done ; failure=file:out/core ; interval=1h", "sleep 1; touch out/core; echo done" + hang, 1, "`file:out/core` held", "failure file:out/core"},
		{"success and a bad status", "success=output:done ; success=exit:0", "echo done; exit 1", 1, "exited with status 1", "failure exit:1"},
		{"a complaint on being stopped", "success=output:up ; failure=output:error", "trap 'echo error; exit 1' TERM; echo up; sleep 300 & wait", 0, met, "success output:up"},
		{"half of success", "success=output:up ; success=file:out/pid ; deadline=2s", "echo up" + hang, 124, "deadline", "success output:up"},
		{"a listed status", "success=exit:0,3", "exit 3", 0, met, "success exit:3"},
		{"an unlisted status", "success=exit:3", "true", 1, "does not list", "failure exit:0"},
		{"a prompt with no newline", "failure=output:Password:", "printf Pass; sleep 0.3; printf 'word: '" + hang, 1, "held", "failure output:Password:"},
		{"a last line with no newline", "success=output:^ok$", "printf 'a\\r\\nok'", 0, met, "success output:^ok$"},
		{"half a line", "success=output:^ok$", "printf ok; sleep 1; echo ay", 1, "never held", "progress output"},
		{"a command", "success=command:grep -q 2 out/n", "echo 1 > out/n; sleep 0.5; echo 2 > out/n" + hang, 0, met, "success command:grep -q 2 out/n"},
		{"a command that hangs", "success=command:sleep 300 ; look-timeout=200ms", "sleep 1", 1, "no answer within 200ms", ""},
		{"a missing program", "success=command:no-such-program", "true", 1, "status 127", ""},
		{"an unknown failure at the exit", "failure=command:no-such-program", "true", 1, "could not be evaluated", ""},
		{"an unknown failure bars success", "success=output:up ; failure=command:no-such-program ; deadline=3s", "echo up" + hang, 124, "could not be evaluated", "success output:up"},
		{"a pipe for a folder", "success=file:out/pipe/x", "mkfifo out/pipe; sleep 0.5", 1, "`file:out/pipe/x` never held", ""},
	}
}

func (c waitCase) start(t *testing.T, port int, way ...string) *call {
	withPort := strings.NewReplacer("PORT", strconv.Itoa(port)).Replace
	args := slices.Concat(way, []string{"--json"})
	if !strings.Contains(c.flags, "interval=") {
		args = append(args, "--interval=100ms")
	}
	for flag := range strings.SplitSeq(withPort(c.flags), " ; ") {
		if flag != "" {
			args = append(args, "--"+flag)
		}
	}
	return newProject(t, "out/old", "old\n", "server.pl", server).start(append(args, "--", "sh", "-c", "exec 9<&0; "+withPort(c.script))...)
}

func TestWaits(t *testing.T) {
	t.Parallel()
	var ports atomic.Int32
	for _, c := range waitCases() {
		for _, way := range [][]string{{"launch", "--write", "out/"}, {"wait"}} {
			t.Run(way[0]+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				port := 21000 + int(ports.Add(1))
				call := c.start(t, port, way...)
				if way[0] == "launch" && runtime.GOOS == "darwin" && strings.Contains(c.flags, "PORT") {
					call.exits(125).await("wait-unobservable")
					return
				}
				call.endsAs(c.exit, c.reason, strings.ReplaceAll(c.last, "PORT", strconv.Itoa(port)))
			})
		}
	}
}

func TestWaitOwnsItsProcesses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for s, exit := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		c := p.start("wait", "--", "sh", "-c", family+"wait").await("READY")
		want(t, "alive while it runs", c.alive(), true)
		c.signal(s).exits(exit).leavesNoProcess()
	}
	if runtime.GOOS == "linux" { // Only there can orphans be adopted.
		p.start("wait", "--", "sh", "-c", family+"read go").await("READY").send("go").exits(0).leavesNoProcess()
	}
}

func TestSuccessEndsAnAgentThatHasReported(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\nwrite: [a]\nchecks: test -s a\nwait: {success: {file: a}}\n").withTasks(false, "t-1")
	p.withModel("claude", modeltest.Shell("echo x > a"), modeltest.Shell("agentflow report done; sleep 100"), modeltest.Say("Too late."))
	r := p.start("launch", "t-1", "--json").exits(0).result()
	want(t, "the agent had its last word", r.Agent.Message == "Too late.", false)
	want(t, "status", p.task("t-1").Status, "closed")
}

// A laptop's sleep stops the wait and its command together.
func TestSleepIsNotSilence(t *testing.T) {
	t.Parallel()
	for range 3 {
		p := newProject(t)
		c := p.start("wait", "--json", "--silence", "4s", "--", "sh", "-c", "echo $$ > pid; echo READY; read go; sleep 1").await("READY")
		text, err := os.ReadFile(p.dir + "/pid")
		check(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		check(t, err)
		c.signal(syscall.SIGSTOP)
		check(t, syscall.Kill(pid, syscall.SIGSTOP))
		// The same silence, awake, is the control and the clock.
		p.start("wait", "--silence", "4s", "--", "sleep", "300").exits(124)
		if state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(c.Process.Pid)).Output(); !strings.Contains(string(state), "T") {
			t.Logf("the wait did not stay stopped, so this try shows nothing: %s\n%s", state, c.output())
			continue
		}
		check(t, syscall.Kill(pid, syscall.SIGCONT))
		c.signal(syscall.SIGCONT).send("go").endsAs(0, "ended cleanly", "success exit:0")
		return
	}
	t.Fatal("the wait never stayed stopped")
}
