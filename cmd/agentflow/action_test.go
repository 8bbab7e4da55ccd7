package main

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestTheActionBuildsWithTheLatestPatchOfTheModulesGo(t *testing.T) {
	var action struct {
		Runs struct {
			Steps []struct{ With map[string]string }
		}
	}
	readYAML(t, "action.yml", &action)
	module, err := os.ReadFile(testenv.ModuleRoot() + "/go.mod")
	check(t, err)
	with := action.Runs.Steps[0].With
	want(t, "go.mod has that minor release", strings.Contains(string(module), "\ngo "+with["go-version"]+"."), true)
	want(t, "check-latest", with["check-latest"], "true")
}
