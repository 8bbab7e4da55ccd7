package launcher_test

import (
	"path/filepath"
	"testing"

	"agentflow/internal/task"
)

// plant fails if it finds a file that it, or the same script as a worker, has left in a cache or a private folder.
const plant = `for dir in "$GOCACHE" "$GOMODCACHE" "$HOME" "$TMPDIR"; do
	if test -e "$dir/canary"; then echo "FOUND in $dir"; exit 1; fi
	mkdir -p "$dir"; touch "$dir/canary"
done
`

func TestNothingThatARunWritesReachesLaterChecks(t *testing.T) {
	p := newProject(t, "toolchains: [go]\nwrite: [out/]\nchecks: [sh -e plant.sh, test -e out/right]\n", "plant.sh", plant).
		inGit().with(first(), task.Task{ID: "t-2"})
	p.start(launch{Script: "sh -e plant.sh && touch out/wrong"}).ends(failed, "out/right")
	// The workers do share a cache.
	second := p.start(launch{Task: "t-2", Script: "! sh -e plant.sh && touch out/right"})
	second.ends(done, "")
	second.prints("FOUND")
	left, _ := filepath.Glob(p.state + "/caches/*/warm/go/*")
	want(t, "caches that are left", len(left), 0)
}
