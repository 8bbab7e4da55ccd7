// Package ociruntime finds the program that runs the oci back end's bundles.
// It runs outside the container, so only the operator may choose it.
package ociruntime

import (
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/program"
	"agentflow/internal/git"
	"agentflow/sandbox"
)

// For returns the absolute path of the runtime that the operator named, or of
// the first usual one if name is empty. It never returns a file of the checkout.
// The path is empty for a back end that needs none here.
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
	// What a clone brings is no more the operator's beside the workspace than in it.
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
