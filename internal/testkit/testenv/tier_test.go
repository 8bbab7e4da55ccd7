package testenv

import (
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// tiersOf returns the tiers that run a test file, on Linux, macOS or the stand-in for macOS.
func tiersOf(t *testing.T, file string) (tiers []string) {
	builds := func(tag string) bool {
		return slices.ContainsFunc([][2]string{{"linux", ""}, {"darwin", ""}, {"linux", "standin"}}, func(system [2]string) bool {
			context := build.Default
			context.GOOS, context.BuildTags = system[0], []string{system[1], tag}
			match, err := context.MatchFile(filepath.Split(file))
			Check(t, err)
			return match
		})
	}
	if builds("") {
		return []string{"fast"}
	}
	return slices.DeleteFunc([]string{"integration", "stress"}, func(tag string) bool { return !builds(tag) })
}

// A misspelt build tag would otherwise keep a test from ever running.
func TestEveryTestIsInOneTier(t *testing.T) {
	declaresTest, seen := regexp.MustCompile(`(?m)^func (Test|Fuzz)\w*\(\w+ \*testing\.[TF]\)`), map[string]bool{}
	Check(t, filepath.WalkDir(ModuleRoot(), func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != ModuleRoot() && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return filepath.SkipDir
		case !strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := os.ReadFile(file)
		if !declaresTest.Match(source) {
			return err
		}
		tiers := tiersOf(t, file)
		if len(tiers) != 1 {
			t.Errorf("%s is in the tiers %q; give it the build tag integration, or stress, or neither", file, tiers)
		}
		seen[strings.Join(tiers, " ")] = true
		return nil
	}))
	if !seen["fast"] || !seen["integration"] || !seen["stress"] {
		t.Errorf("tests were found only in %v", seen)
	}
}

func TestABuildTagChoosesTheTier(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a_test.go")
	for tags, want := range map[string]string{
		"darwin": "fast", "integration && !standin": "integration", "stress": "stress",
		"intgration": "", "integration && stress": "", "integration || stress": "integration stress",
	} {
		Check(t, os.WriteFile(file, []byte("//go:build "+tags+"\n\npackage a\n"), 0o600))
		if got := strings.Join(tiersOf(t, file), " "); got != want {
			t.Errorf("%s: got %q, want %q", tags, got, want)
		}
	}
}

func TestOnlyTheFastTierRefusesOtherTools(t *testing.T) {
	_, err := exec.LookPath("cat")
	Check(t, err)
	_, err = findTool("git")
	Check(t, err)
	_, err = findTool("cat")
	if refused := err != nil && strings.Contains(err.Error(), "//go:build integration"); refused != fastTier {
		t.Errorf("got %v", err)
	}
	if pinned := strings.Contains(os.Getenv("PATH"), filepath.Join(ModuleRoot(), ".tools")); pinned == fastTier {
		t.Errorf("PATH is %s", os.Getenv("PATH"))
	}
}

func TestASliceDependsOnlyOnItsSeed(t *testing.T) {
	cases := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	slice := func(n, seed string) []string {
		t.Setenv(sliceVar, n)
		t.Setenv(seedVar, seed)
		return Slice(t, cases)
	}
	if got := slice("", ""); !slices.Equal(got, cases) {
		t.Errorf("with no slice, got %q", got)
	}
	first, again, other := slice("5", "1"), slice("5", "1"), slice("5", "2")
	if len(first) != 6 || !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Errorf("seed 1 gave %q and %q, and seed 2 gave %q", first, again, other)
	}
}
