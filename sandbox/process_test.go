package sandbox

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func init() {
	// stray leaves the session and ignores SIGTERM, as a daemon might.
	modes["stray"] = func([]string) {
		cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; echo ready; exec sleep 300")
		cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		check(cmd.Start())
	}
}

func emptySpec(t *testing.T) Spec { return specFor(t, tree(t, map[string]string{"ws/": ""})) }

// awaitEnd returns what is left to read. Every process holds the pipe, so its
// end shows that none survives.
func awaitEnd(t *testing.T, out *os.File, r io.Reader) string {
	t.Helper()
	check(out.SetReadDeadline(time.Now().Add(time.Minute)))
	rest, err := io.ReadAll(r)
	if err != nil {
		t.Fatalf("a process still holds the output: %v", err)
	}
	return string(rest)
}

func ready(t *testing.T, out *os.File) *bufio.Reader {
	t.Helper()
	r := bufio.NewReader(out)
	if line, err := r.ReadString('\n'); line != "ready\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	return r
}

func TestOwnership(t *testing.T) {
	const withStray = "agentflow stray; sleep 300 & "
	t.Run("status", func(t *testing.T) {
		box := openBox(t, emptySpec(t))
		for script, status := range map[string]int{"exit 0": 0, "exit 42": 42, "kill -TERM $$": 143, "kill -KILL $$": 137, "kill 0": 143} {
			_, exit := runIn(t, box, "sh", "-c", script)
			want(t, script, exit.Status, status)
		}
	})
	t.Run("children die after a normal exit", func(t *testing.T) {
		p, out := start(t, openBox(t, emptySpec(t)), Command{Argv: []string{"sh", "-c", withStray + "exit 3"}, Grace: 50 * time.Millisecond})
		r := ready(t, out)
		<-p.Done()
		check(out.SetReadDeadline(time.Now().Add(50 * time.Millisecond)))
		if _, err := out.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("before Stop, the children should still be alive: %v", err)
		}
		want(t, "exit", must(p.Stop()), Exit{Status: 3})
		awaitEnd(t, out, r)
	})
	t.Run("a handler gets its grace, even when stopped", func(t *testing.T) {
		p, out := start(t, openBox(t, emptySpec(t)), Command{
			Argv: []string{"sh", "-c", "trap 'sleep 0.2; echo tidied; exit 7' TERM; echo ready; kill -STOP $$; while :; do :; done"}, Grace: time.Minute,
		})
		r := ready(t, out)
		time.Sleep(50 * time.Millisecond)
		want(t, "exit", must(p.Stop()), Exit{Status: 7})
		want(t, "output", awaitEnd(t, out, r), "tidied\n")
	})
	t.Run("the limit holds without the caller", func(t *testing.T) {
		p, out := start(t, openBox(t, emptySpec(t)), Command{
			Argv: []string{"sh", "-c", withStray + "wait"}, Limit: time.Second, Grace: 50 * time.Millisecond,
		})
		awaitEnd(t, out, out)
		want(t, "exit", must(p.Stop()), Exit{Status: 143})
	})
	t.Run("everything dies with the caller", func(t *testing.T) {
		box := openBox(t, emptySpec(t))
		_, out := start(t, box, Command{Argv: []string{"sh", "-c", withStray + "wait"}, Grace: time.Hour})
		r := ready(t, out)
		// This is all that the kernel does for a caller that is killed.
		box.helper.hangUp()
		awaitEnd(t, out, r)
	})
}

func TestArgumentsArriveByteForByte(t *testing.T) {
	odd := "a b\n\xff'$(x)"
	out, _ := runIn(t, openBox(t, emptySpec(t)), "sh", "-c", `printf '[%s]' "$@"`, "sh", odd, "")
	want(t, "arguments", out, "["+odd+"][]")
}

func TestOnlyPipesAreHandedOver(t *testing.T) {
	box := openBox(t, emptySpec(t))
	shell(t, box, "true")
	dir := must(os.Open("/"))
	defer dir.Close()
	_, err := box.Start(Command{Argv: []string{"true"}, Env: testEnv, Stdin: dir, Stdout: dir, Stderr: dir, Limit: time.Minute})
	if err == nil || !strings.Contains(err.Error(), "must be pipes") {
		t.Errorf("got %v", err)
	}
}

func TestLookup(t *testing.T) {
	root := tree(t, map[string]string{
		"ws/good": "#!/bin/sh\n", "ws/crlf": "#!/bin/sh\r\n", "ws/text": "echo\n", "ws/env": "#!/usr/bin/env absent\n", "outside/tool": "#!/bin/sh\n",
	})
	failed := must(openBox(t, specFor(t, root)).Lookup([]string{"sh", "./good", "agentflow", "./crlf", "./text", "./env", root + "/outside/tool"}, testEnv))
	var got []string
	for _, e := range failed {
		got = append(got, strings.ReplaceAll(e.Cause, root, ""))
	}
	want(t, "problems", strings.Join(got, "|"),
		`it needs "/bin/sh\r": not found|/ws/./text is neither a binary nor a script that starts with #!|it needs "absent": not found|not found`)
}

func TestListeners(t *testing.T) {
	host := must(net.Listen("tcp4", "127.0.0.1:0"))
	defer host.Close()
	dialHost := "dial tcp4 " + host.Addr().String()
	spec := emptySpec(t)
	spec.HostPorts = []int{host.Addr().(*net.TCPAddr).Port}
	port := must(spec.AddPort())
	box := openBox(t, spec)
	want(t, "an own listener", actIn(t, box, "dial tcp4 "+port.Address()), "ok")
	must(port.Listener().Accept()).Close()
	want(t, "a host port", actIn(t, box, dialHost), "ok")
	if forwarded := box.Forwarded()[spec.HostPorts[0]]; forwarded != nil {
		host = forwarded
	}
	must(host.Accept()).Close()
	if got := actIn(t, openBox(t, emptySpec(t)), dialHost); got == "ok" {
		t.Error("a port that the spec does not name was reached")
	}
}

func TestTerminal(t *testing.T) {
	box := openBox(t, emptySpec(t))
	if got := actIn(t, box, "read /dev/tty"); got != "ENXIO" {
		t.Errorf("with no terminal of its own, /dev/tty: %s", got)
	}
	control, tty, err := box.Terminal()
	check(err)
	defer control.Close()
	p := must(box.Start(Command{
		Argv: []string{"sh", "-ec", "stty raw; tty > /dev/null; echo mine > /dev/tty"}, Env: testEnv,
		Stdin: tty, Stdout: tty, Stderr: tty, Limit: time.Minute,
	}))
	check(tty.Close())
	line, _ := bufio.NewReader(control).ReadString('\n')
	want(t, "output", line, "mine\n")
	<-p.Done()
	want(t, "exit", must(p.Stop()), Exit{})
}
