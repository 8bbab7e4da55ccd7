package preflight

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/network/hosts"
	"agentflow/internal/run/contract"
	"agentflow/sandbox"
)

// gatherWait takes the contract from the flags and the manifest, and never from
// a task. It makes each file's path relative to the workspace.
func (f *facts) gatherWait(j *job.Job) {
	var found finding.List
	j.Contract, found = f.request.Wait.Over(f.manifest.Wait).Contract(true)
	for _, problem := range found {
		f.fail(f.waitOrigin(problem.Path, -1).finding(problem.Code, problem.Problem, problem.Next))
	}
	f.eachPredicate(j, func(at origin, p *contract.Predicate) {
		if p.Kind != contract.File && p.Kind != contract.Changed || p.Value == "" {
			return
		}
		dir := j.Workspace
		if at.flag() {
			dir = j.Dir
		}
		abs := filepath.Join(dir, p.Value)
		if filepath.IsAbs(p.Value) {
			abs = filepath.Clean(p.Value)
			if !fsutil.Within(j.Workspace, abs) {
				abs = resolve("/", abs).real
			}
		}
		if rel, inside := fsutil.Rel(j.Workspace, abs); inside && p.Value[0] != '~' {
			p.Value = rel
		} else {
			f.fail(at.finding(finding.WaitUnobservable, fmt.Sprintf("%q is outside the workspace", p.Value),
				"name a path inside it, or for the worker's own HOME and TMPDIR use command:test -e PATH"))
		}
	})
}

func (f *facts) waitOrigin(term string, index int) origin {
	w := f.request.Wait
	if term == "wait" {
		return origin{field: term}
	}
	if map[string]bool{
		contract.Progress: len(w.Progress) > 0, contract.Success: len(w.Success) > 0, contract.Failure: len(w.Failure) > 0,
		"cleanup": w.Cleanup != "",
	}[term] {
		return origin{field: "--" + term}
	}
	return f.origin("wait."+term, index)
}

func (f *facts) eachPredicate(j *job.Job, do func(origin, *contract.Predicate)) {
	roles := []string{contract.Progress, contract.Success, contract.Failure}
	for r, list := range [][]contract.Predicate{j.Progress, j.Success, j.Failure} {
		for i := range list {
			do(f.waitOrigin(roles[r], i), &list[i])
		}
	}
}

// checkWait refuses what could never be seen in the sandbox, or would be seen
// for the wrong reason.
func checkWait(f *facts) (out finding.List) {
	j := f.job
	f.eachPredicate(j, func(at origin, p *contract.Predicate) {
		var problem, next string
		switch {
		case p.Value == "":
		case p.Kind == contract.HTTP, p.Kind == contract.TCP:
			problem, next = unreachable(j, *p)
		case (p.Kind == contract.File || p.Kind == contract.Changed) && job.Under(j.Place.Hidden, p.Value) != "":
			problem, next = "the file is hidden from the worker", "name another file"
		}
		if problem != "" {
			out = append(out, at.finding(finding.WaitUnobservable, p.String()+": "+problem, next))
		}
	})
	return out
}

func unreachable(j *job.Job, p contract.Predicate) (problem, next string) {
	host, port := p.Address()
	onHost := slices.ContainsFunc(j.Network, func(entry hosts.Pattern) bool {
		number, local := entry.LocalPort()
		return local && strconv.Itoa(number) == port
	})
	switch {
	case host != "localhost" && host != "127.0.0.1" && host != "::1":
		return "only localhost is looked at inside the sandbox", "use localhost, or for an allowed host command:curl -f URL"
	case j.Backend == sandbox.Seatbelt && !onHost && !j.LocalServers:
		return "on macOS a worker cannot listen on a TCP port by default",
			"set local_servers: true, wait for its output or a file, or allow localhost:" + port + " if the server runs outside"
	case j.Backend != sandbox.Seatbelt && onHost && p.Kind == contract.TCP:
		return "the launcher relays this port, so it is open even while the server is down", "use an http or a command predicate"
	}
	return "", ""
}

// compareWait reports a contract that would stop or fail fewer workers than the base's.
func (c *comparison) compareWait() {
	now, was := c.manifest.Wait, c.was.Wait
	for _, failure := range was.Failure {
		if !slices.Contains(now.Failure, failure) {
			c.report(c.origin("wait.failure", -1), "goes on despite %q", failure)
		}
	}
	if !slices.Equal(now.Success, was.Success) {
		c.report(c.origin("wait.success", -1), "takes %q for success", now.Success)
	}
	if !slices.Equal(now.Progress, was.Progress) {
		c.report(c.origin("wait.progress", -1), "takes %q for progress", now.Progress)
	}
}
