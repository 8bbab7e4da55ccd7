package facts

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
	"agentflow/manifest"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// wait is the wait contract, which says when a worker has succeeded, failed or stalled.
type wait struct {
	contract contract.Contract
	// predicates are all those of the contract, each with its origin.
	predicates []predicate
}

type predicate struct {
	contract.Predicate
	origin paths.Origin
}

func watchesFile(p contract.Predicate) bool {
	return (p.Kind == contract.File || p.Kind == contract.Changed) && p.Value != ""
}

// readWait takes the contract from the flags and the manifest, and never from
// a task. It makes each file's path relative to the workspace.
func readWait(s Settings, flags manifest.Wait) (w wait, err error) {
	var invalid, problems finding.List
	w.contract, invalid = flags.Over(s.Manifest.Wait).Contract(true)
	for _, problem := range invalid {
		problems = append(problems, waitOrigin(s, flags, problem.Path, -1).Finding(problem.Code, problem.Problem, problem.Next))
	}
	terms := []string{contract.Progress, contract.Success, contract.Failure}
	for term, list := range [][]contract.Predicate{w.contract.Progress, w.contract.Success, w.contract.Failure} {
		for i := range list {
			p, at := &list[i], waitOrigin(s, flags, terms[term], i)
			if watchesFile(*p) {
				if rel, inside := watchedFile(s.Project, at.Entry(p.Value)); inside {
					p.Value = rel
				} else {
					problems = append(problems, at.Finding(finding.WaitUnobservable, fmt.Sprintf("%q is outside the workspace", p.Value),
						"name a path inside it, or for the worker's own HOME and TMPDIR use command:test -e PATH"))
				}
			}
			w.predicates = append(w.predicates, predicate{*p, at})
		}
	}
	return w, problems.Err()
}

// watchedFile returns a predicate's path relative to the workspace. A flag's path starts at the operator's folder.
func watchedFile(project job.Project, e paths.Entry) (rel string, inside bool) {
	dir := project.Workspace
	if e.IsFlag() {
		dir = project.Dir
	}
	abs := filepath.Join(dir, e.Text)
	if filepath.IsAbs(e.Text) {
		abs = filepath.Clean(e.Text)
		if !fsutil.Within(project.Workspace, abs) {
			abs = paths.Resolve("/", abs).Real
		}
	}
	rel, inside = fsutil.Rel(project.Workspace, abs)
	return rel, inside && e.Text[0] != '~'
}

// waitOrigin locates a term of the contract: in the flag that sets it, or else in the manifest.
func waitOrigin(s Settings, flags manifest.Wait, term string, index int) paths.Origin {
	if term == "wait" {
		return paths.Origin{Field: term}
	}
	if map[string]bool{
		contract.Progress: len(flags.Progress) > 0, contract.Success: len(flags.Success) > 0,
		contract.Failure: len(flags.Failure) > 0, "cleanup": flags.Cleanup != "",
	}[term] {
		return paths.Origin{Field: "--" + term}
	}
	return s.Origin("wait."+term, index)
}

// checkWait refuses a predicate that could never hold in the sandbox, or that would hold for the wrong reason.
func checkWait(w wait, backend sandbox.Backend, n network, hidden []string) (out finding.List) {
	for _, p := range w.predicates {
		var problem, next string
		switch {
		case p.Value == "":
		case p.Kind == contract.HTTP, p.Kind == contract.TCP:
			problem, next = unobservablePort(p.Predicate, backend, n)
		case watchesFile(p.Predicate) && job.Under(hidden, p.Value) != "":
			problem, next = "the file is hidden from the worker", "name another file"
		}
		if problem != "" {
			out = append(out, p.origin.Finding(finding.WaitUnobservable, p.String()+": "+problem, next))
		}
	}
	return out
}

// unobservablePort says why an http or tcp predicate cannot be used. The problem is "" if it can.
func unobservablePort(p contract.Predicate, backend sandbox.Backend, n network) (problem, next string) {
	host, port := p.Address()
	onHost := slices.ContainsFunc(n.allowed, func(entry hosts.Pattern) bool {
		number, local := entry.LocalPort()
		return local && strconv.Itoa(number) == port
	})
	switch {
	case host != "localhost" && host != "127.0.0.1" && host != "::1":
		return "only localhost is looked at inside the sandbox", "use localhost, or for an allowed host command:curl -f URL"
	case backend == sandbox.Seatbelt && !onHost && !n.localServers:
		return "on macOS a worker cannot listen on a TCP port by default",
			"set local_servers: true, wait for its output or a file, or allow localhost:" + port + " if the server runs outside"
	case backend != sandbox.Seatbelt && onHost && p.Kind == contract.TCP:
		return "the launcher relays this port, so it is open even while the server is down", "use an http or a command predicate"
	}
	return "", ""
}
