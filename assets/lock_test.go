package assets

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func mustPin(t *testing.T, workspace, nameOrPath string) Pin {
	t.Helper()
	pin, err := PinSkill(workspace, nameOrPath)
	must(t, err)
	return pin
}

func TestPinWritesASortedLock(t *testing.T) {
	workspace := files{".agents/skills/login/SKILL.md": "a", "vendor/010/SKILL.md": "b"}.folder(t)
	path := filepath.Join(workspace, LockName)
	_, _, err := LoadLock(path)
	wantFinding(t, err, "lock-missing", "agentflow assets pin")

	stale := mustPin(t, workspace, "login")
	first := mustPin(t, workspace, "vendor/010")
	files{".agents/skills/login/SKILL.md": "changed"}.write(t, workspace)
	second := mustPin(t, workspace, "login")
	lock, data, err := LoadLock(path)
	must(t, err)
	if !slices.Equal(lock.Skills, []Pin{first, second}) || second.Digest == stale.Digest || second.Line != 7 {
		t.Errorf("got %+v", lock)
	}
	want := fmt.Sprintf(`version: 1
skills:
  - name: "010"
    path: vendor/010
    digest: %s
  - name: login
    path: .agents/skills/login
    digest: %s
`, mustSum(t, workspace+"/vendor/010"), mustSum(t, workspace+"/.agents/skills/login"))
	if _, body, _ := strings.Cut(string(data), "\n"); body != want {
		t.Errorf("got\n%s", data)
	}
	wantNames(t, workspace, ".agents", LockName, "vendor")
}

func TestPinTakesAnySpelling(t *testing.T) {
	workspace := files{"lib/v2/SKILL.md": "a", ".agents/skills/s": "->../../lib/v2", ".claude/skills/s": "->../../lib/v2"}.folder(t)
	want := Pin{Name: "s", Path: "lib/v2", Digest: mustSum(t, workspace+"/lib/v2"), Line: 4}
	link := filepath.Join(files{"link": "->" + workspace}.folder(t), "link")
	for _, spelling := range []string{"s", ".agents/skills/s", "./.claude/skills/s/", link + "/.agents/skills/s/SKILL.md"} {
		if got := mustPin(t, link, spelling); got != want {
			t.Errorf("%s: got %+v", spelling, got)
		}
	}
}

func TestPinRefuses(t *testing.T) {
	elsewhere := files{"SKILL.md": "a"}.folder(t)
	workspace := files{
		"SKILL.md": "a", "plain/README.md": "a", "out": "->" + elsewhere, "odd/SKILL.md": "/", "piped/SKILL.md": "a", "piped/p": "|",
		".agents/skills/two/SKILL.md": "a", ".codex/skills/two/SKILL.md": "a", "a\tb/SKILL.md": "a",
	}.folder(t)
	for given, want := range map[string][2]string{
		"gone": {"missing", "SKILL.md"}, "plain": {"missing", "SKILL.md"}, "two": {"ambiguous", ".codex"},
		"out": {"outside", "workspace"}, elsewhere: {"outside", "workspace"}, ".": {"outside", "workspace"},
		"odd": {"invalid", "regular file"}, "piped": {"invalid", "pipe"}, "a\tb": {"invalid", "control character"},
	} {
		_, err := PinSkill(workspace, given)
		wantFinding(t, err, "asset-"+want[0], want[1])
	}
	_, _, err := LoadLock(filepath.Join(workspace, LockName))
	wantFinding(t, err, "lock-missing", "")
	mustPin(t, workspace, ".codex/skills/two")
}

func TestMalformedLockIsRefusedAndKept(t *testing.T) {
	entry := "  - name: a\n    path: ./x/a/\n    digest: sha256:" + strings.Repeat("0", 64) + "\n"
	good := "version: 1\nskills:\n" + entry
	if lock, err := parseLock(LockName, []byte(good)); err != nil || lock.Skills[0].Path != "x/a" {
		t.Fatalf("got %+v, %v", lock, err)
	}
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for _, c := range [][3]string{
		{"", "invalid", ":1: the lock file is empty"},
		{edit("version: 1\n", ""), "invalid", ":1: the lock file has no version"},
		{edit("version: 1", "version: 2\napprovals: []"), "unsupported", ":1: the lock file has version 2"},
		{edit("skills", "skils"), "unknown-field", ":2: unknown field"},
		{edit("name: a", "name: a/b"), "invalid", ":3: the name"},
		{edit("./x/a/", "../a"), "invalid", ":4: the path"},
		{edit("./x/a/", "/a"), "invalid", ":4: the path"},
		{edit("./x/a/", "."), "invalid", ":4: the path"},
		{edit("sha256:0", "sha256:"), "invalid", ":5: the digest"},
		{edit("sha256:000", "sha256:0/0"), "invalid", ":5: the digest"},
		{edit("    path: ./x/a/\n", ""), "invalid", ":3: an entry of skills has no path"},
		{good + entry, "invalid", ":6: the skill \"a\" is pinned twice"},
		{good + strings.Repeat("\n", 1<<20), "too-large", "1024 KiB"},
	} {
		workspace := files{LockName: c[0], "s/SKILL.md": "a"}.folder(t)
		_, err := PinSkill(workspace, "s")
		wantFinding(t, err, "lock-"+c[1], c[2])
		if read(t, filepath.Join(workspace, LockName)) != c[0] {
			t.Errorf("overwrote the lock that gave: %v", err)
		}
	}
}

func TestConcurrentPinsAllLand(t *testing.T) {
	workspace := t.TempDir()
	for i := range 8 {
		files{fmt.Sprintf("skills/s%d/SKILL.md", i): "a"}.write(t, workspace)
	}
	race(t, func(i int) error {
		_, err := PinSkill(workspace, fmt.Sprint("skills/s", i))
		return err
	})
	if lock, _, err := LoadLock(filepath.Join(workspace, LockName)); err != nil || len(lock.Skills) != 8 {
		t.Errorf("got %+v, %v", lock, err)
	}
	wantNames(t, workspace, LockName, "skills")
}

func TestLocate(t *testing.T) {
	top := files{
		".agents/skills/s/SKILL.md":         "above the workspace",
		"w/.agents/skills/s/SKILL.md":       "a",
		"w/.claude/skills/s":                "->../../.agents/skills/s",
		"w/.codex":                          "a file",
		"w/.github/skills/s/README.md":      "no skill",
		"w/app/.github/skills/s/SKILL.md":   "b",
		"w/other/.agents/skills/s/SKILL.md": "not on the way",
		"w/app/src":                         "/",
	}.folder(t)
	workspace := top + "/w"
	for dir, want := range map[string][]string{
		".":                    {workspace + "/.agents/skills/s"},
		workspace + "/app/src": {workspace + "/app/.github/skills/s", workspace + "/.agents/skills/s"},
	} {
		if got, err := Locate(workspace, dir, "s"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", dir, got, err)
		}
	}
	if got, err := Locate(workspace, ".", "gone"); got != nil || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := Locate(workspace, top, "s")
	wantFinding(t, err, "asset-outside", "workspace")
	_, err = Locate(workspace, ".", "../skills/s")
	wantFinding(t, err, "asset-invalid", "not a skill's name")
}

func FuzzLock(f *testing.F) {
	f.Add("version: 1\nskills: {name: 'null', path: a/../b, digest: 'sha256:" + strings.Repeat("a", 64) + "'}")
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := parseLock(LockName, []byte(text))
		if err != nil {
			return
		}
		for _, pin := range lock.Skills {
			if !isName(pin.Name) || !filepath.IsLocal(pin.Path) || !pin.Digest.valid() {
				t.Errorf("accepted %+v", pin)
			}
		}
	})
}
