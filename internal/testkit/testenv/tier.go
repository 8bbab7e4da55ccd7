package testenv

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// fastTools are the only programs that Tool gives to a test of the fast tier.
// Such a test may also use a POSIX shell and its standard utilities.
var fastTools = []string{"bd", "git", "go", "make"}

// searchPath returns the tests' PATH, which starts with the pinned tools.
//
// In the fast tier, PATH holds only bd, the folders of the other fastTools, and
// the system's folders. The link to bd is made in dir. tools/bare-machine also
// hides the system's other programs.
func searchPath(dir string) (string, error) {
	whole := filepath.Join(ModuleRoot(), ".tools", "bin") + ":" + os.Getenv("PATH")
	if !fastTier {
		return whole, nil
	}
	links := filepath.Join(dir, "bin")
	if err := errors.Join(os.Mkdir(links, 0o755), os.Setenv("PATH", whole)); err != nil {
		return "", err
	}
	folders := []string{links}
	for _, name := range fastTools {
		program, err := exec.LookPath(name)
		if err != nil {
			continue // Tool fails the tests that need the program.
		}
		if name != "bd" {
			folders = append(folders, filepath.Dir(program))
			continue
		}
		if err := os.Symlink(program, filepath.Join(links, name)); err != nil {
			return "", err
		}
	}
	return strings.Join(append(folders, "/usr/bin", "/bin"), ":"), nil
}

// `make test-stress SLICE=N SEED=S` sets these variables.
const sliceVar, seedVar = "TESTENV_SLICE", "TESTENV_SEED"

// Slice returns the cases that a stress test is to run. That is all of them,
// unless a slice of 1 in N was asked for. The seed then chooses which.
func Slice[Case any](tb testing.TB, cases []Case) []Case {
	tb.Helper()
	if os.Getenv(sliceVar) == "" {
		return cases
	}
	n, sliceErr := strconv.Atoi(os.Getenv(sliceVar))
	seed, seedErr := strconv.ParseUint(os.Getenv(seedVar), 10, 64)
	if sliceErr != nil || seedErr != nil || n < 1 {
		tb.Fatalf("SLICE is %q and SEED is %q; both must be whole numbers, and SLICE at least 1",
			os.Getenv(sliceVar), os.Getenv(seedVar))
	}
	order := rand.New(rand.NewPCG(seed, 0)).Perm(len(cases))[:(len(cases)+n-1)/n]
	slices.Sort(order)
	var chosen []Case
	for _, i := range order {
		chosen = append(chosen, cases[i])
	}
	tb.Logf("running %d of %d cases: SLICE=%d SEED=%d", len(chosen), len(cases), n, seed)
	return chosen
}
