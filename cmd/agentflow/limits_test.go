package main

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// limitedProject has a policy with these limits, and the rest of a manifest.
func limitedProject(t *testing.T, limits, manifest string) *project {
	return newProject(t, "policy.yaml", "limits: {"+limits+"}\n", "agentflow.yaml", "policy: policy.yaml\nwrite: out\n"+manifest, "out/.keep", "")
}

// hasCgroups asserts the refusal on a machine that gives this user none.
func (p *project) hasCgroups() bool {
	c := p.start("launch", "--json", "--", "true")
	eventually(p.t, "it ends", c.over)
	if r := c.result(); r.State == launcher.Refused && testenv.OwnCgroups() == nil {
		want(p.t, "findings", codes(r), "limit-unenforceable")
		return false
	}
	c.exits(0)
	return true
}

func (c *call) stopsAt(reason, next string) launcher.Result {
	c.t.Helper()
	r := c.exits(124).result()
	if r.State != launcher.Stopped || !strings.Contains(r.Reason, reason) || !strings.Contains(r.Next, next) {
		c.t.Errorf("%s: %s; next: %s; want %q and %q", r.State, r.Reason, r.Next, reason, next)
	}
	return r
}

func TestARunThatHitsALimitSaysSo(t *testing.T) {
	t.Parallel()
	const fill = "head -c 60000000 /dev/zero > /tmp/f"
	p := limitedProject(t, "memory: 48MiB, cpus: 0.5, file_size: 100MB", "command: 'true'\n")
	p.start("launch", "--dry-run").exits(0).await("processes 4096, memory 48MiB, cpus 0.5, file_size 100MB")
	if !p.hasCgroups() {
		return
	}
	p.diagnose(0, "procs ok", "memory ok", "cpus ok", "filesize ok")
	p.start("launch", "--json", "--", "sh", "-c", fill).stopsAt("the worker was killed for exceeding the memory limit of 48MiB", "raise limits.memory")

	p.write("agentflow.yaml", "policy: policy.yaml\ncommand: 'true'\nchecks: ['true', '"+fill+" || true', 'true']\n")
	r := p.start("launch", "--json").stopsAt("|| true` was killed for exceeding the memory limit", "raise limits.memory")
	want(t, "only the first check passed", len(r.Checks) == 2 && r.Checks[0].Passed && !r.Checks[1].Passed, true)
	p.write("policy.yaml", "limits: {memory: 128MiB}")
	p.start("launch").exits(0)
}

func TestTheFileSizeLimitIsNamed(t *testing.T) {
	t.Parallel()
	const write = "head -c 5000 /dev/zero > out/f"
	p := limitedProject(t, "file_size: 4KB", "command: 'true'\nchecks: '"+write+"'\n")
	p.start("launch", "--json").stopsAt("out/f` failed at the file size limit of 4KB", "raise limits.file_size")
	p.start("launch", "--json", "--", "sh", "-c", "trap '' XFSZ; "+write).stopsAt("the worker failed at the file size limit", "raise limits.file_size")
	p.start("launch", "--", "sh", "-c", "echo > out/f; exit 7").exits(7)
	p.write("policy.yaml", "limits: {file_size: 5KB}")
	p.start("launch", "--", "sh", "-c", write).exits(0)
}

func TestAKilledLaunchersCgroupsAreRemoved(t *testing.T) {
	t.Parallel()
	const waits = "echo READY; sleep 300"
	p := limitedProject(t, "memory: 64MiB, cpus: 1", "command: 'true'\n")
	if !p.hasCgroups() {
		return
	}
	for box, manifest := range map[string]string{"worker": "command: [sh, -c, '" + waits + "']", "checks": "command: 'true'\nchecks: '" + waits + "'"} {
		p.write("agentflow.yaml", "policy: policy.yaml\n"+manifest)
		p.start("launch").await("READY\n").signal(syscall.SIGKILL).exits(-1)
		data, err := os.ReadFile(p.state + "/runs/" + p.shown().Run + "/" + box + "/cgroups.json")
		var note struct{ Folders []string }
		check(t, err)
		check(t, json.Unmarshal(data, &note))
		left := func() (n int) {
			for _, dir := range note.Folders {
				if _, err := os.Stat(dir); err == nil {
					n++
				}
			}
			return n
		}
		want(t, "the crash leaves cgroups", left() > 0, true)
		p.write("agentflow.yaml", "command: 'true'")
		p.start("launch").exits(0)
		want(t, "cgroups of the "+box+" after the next launch", left(), 0)
	}
}
