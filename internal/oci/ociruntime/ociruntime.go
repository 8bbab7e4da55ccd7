// Package ociruntime finds the program that runs the oci back end's bundles. That program runs
// outside the container, so only the operator may choose it.
package ociruntime

import (
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/program"
	"agentflow/internal/git"
	"agentflow/sandbox"
)

// For returns the absolute path of the runtime that the operator named. If name is empty, it
// returns the first of program.Runtimes that is installed. It never returns a file in the checkout.
// The path is empty if the back end needs no runtime on this machine.
func For(backend sandbox.Backend, name, workspace string) (string, error) {
	if backend != sandbox.OCI && name != "" {
		return "", finding.Finding{
			Code: finding.BackendUnavailable, Problem: "--runtime is for the oci back end, and --backend asks for " + string(backend),
			Next: "leave out one of them",
		}
	}
	if backend != sandbox.OCI || !backend.RunsHere() {
		return "", nil
	}
	// Exclude the whole repository. Its files outside the workspace are no more trusted than those
	// inside.
	if repo, err := git.Discover(workspace); err != nil {
		return "", err
	} else if repo != nil {
		workspace = repo.Top
	}
	names := program.Runtimes()
	if name != "" {
		names = []string{name}
	}
	var causes []string
	for _, name := range names {
		find := hosttool.Find
		if strings.Contains(name, "/") {
			find = hosttool.At
		}
		file, err := find(name, workspace)
		if err == nil {
			return file, nil
		}
		causes = append(causes, err.Error())
	}
	return "", finding.Finding{
		Code: finding.RuntimeMissing, Problem: "there is no OCI runtime to use: " + strings.Join(causes, "; "),
		Next: "install runc, or name a runtime outside the workspace with --runtime",
	}
}
