package main

import (
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"agentflow/internal/testkit/githubtest"
)

// github COMMIT NAME=STATE... makes COMMIT the head of pull request 1, with
// these checks, on a mock that the script's environment then points at.
func cmdGitHub(ts *testscript.TestScript, args []string) {
	server := githubtest.New(tbOf(ts))
	server.SetHead(1, args[0])
	server.SetChecks(args[0], checksOf(args[1:])...)
	for _, entry := range server.Env() {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
}

// checksOf reads words of the form NAME=STATE.
func checksOf(args []string) (checks []githubtest.Check) {
	for _, arg := range args {
		name, state, _ := strings.Cut(arg, "=")
		checks = append(checks, githubtest.Check{Name: name, State: state, Summary: "what " + name + " printed"})
	}
	return checks
}
