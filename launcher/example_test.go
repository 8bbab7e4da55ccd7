package launcher_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"agentflow/launcher"
	"agentflow/preflight"
)

// The worker tries to write two files, and the manifest grants one of them.
func ExampleLaunch() {
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(project)
	manifest := `
command: echo hello >out/greeting; touch elsewhere 2>/dev/null || echo "elsewhere is out of bounds"
write: [out/]
checks: [grep -q hello out/greeting]
`
	if err := errors.Join(
		os.WriteFile(filepath.Join(project, "agentflow.yaml"), []byte(manifest), 0o644),
		os.Mkdir(filepath.Join(project, "out"), 0o755),
	); err != nil {
		log.Panic(err)
	}

	result := launcher.Launch(context.Background(), launcher.Options{
		Request: preflight.Request{Dir: project},
		Stdout:  os.Stdout,
	})

	for _, found := range result.Findings {
		fmt.Printf("%s: %s; %s\n", found.Code, found.Problem, found.Next)
	}
	fmt.Println("probe:", result.Probe.Verdict)
	fmt.Println("changed:", result.Changed)
	for _, check := range result.Checks {
		fmt.Printf("%s: passed=%t\n", check.Command, check.Passed)
	}
	fmt.Println("state:", result.State)
	// Output:
	// elsewhere is out of bounds
	// probe: blocked
	// changed: [out/greeting]
	// grep -q hello out/greeting: passed=true
	// state: done
}
