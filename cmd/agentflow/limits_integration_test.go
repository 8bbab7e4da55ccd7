//go:build integration

package main

import (
	"os"
	"runtime"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestALimitThatCannotBeEnforcedClaimsNothing(t *testing.T) {
	t.Parallel()
	p := limitedProject(t, "memory: 64MiB", "command: [touch, out/ran]\nchecks: 'true'\n").withTasks(false, "t-1")
	if runtime.GOOS == "linux" {
		// As in a container that is not given the cgroup file system.
		bin := t.TempDir()
		check(t, os.WriteFile(bin+"/hide", []byte("mount -t tmpfs -o ro none /sys/fs/cgroup && exec \"$@\""), 0o600))
		p.before = []string{testenv.Tool(t, "unshare"), "-rm", "sh", bin + "/hide"}
	}
	r := p.start("launch", "t-1", "--json").exits(125).result()
	want(t, "findings", codes(r), "limit-unenforceable")
	want(t, "the worker ran", p.has("out/ran"), false)
	p.wantTask(`open "" attempts=0 comments=0`)
	p.start("preflight").exits(1).await("limits.memory cannot be enforced here")
	p.diagnose(1, "memory failed limit-unenforceable", "cpus unready limit-unenforceable", "filesize ok")
	p.write("policy.yaml", "limits: {file_size: 1MB}")
	p.start("launch", "t-1").exits(0)
}
