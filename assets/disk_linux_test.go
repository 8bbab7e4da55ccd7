package assets

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A Mac's disk cannot hold these names at all.
func TestNamesThatSomeDiskCannotHold(t *testing.T) {
	mustSum(t, files{"a/x": "", "b/X": "", "e": "", "\u00e9": ""}.folder(t))
	for _, f := range []files{{"a": "", "A": ""}, {"d/a": "", "D/b": ""}, {"\u00e9": "", "e\u0301": ""}, {"ß": "", "ss": ""}} {
		_, err := Sum(f.folder(t))
		wantFinding(t, err, "asset-invalid", "rename one of the two")
	}
	_, err := Sum(files{"\xff": ""}.folder(t))
	wantFinding(t, err, "asset-invalid", "not UTF-8")
}

// obeyPermissions takes from the test's thread root's power to read anything.
// The thread stays locked, so it ends with the test.
func obeyPermissions(t *testing.T) {
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	must(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}

func TestUnreadableEntries(t *testing.T) {
	obeyPermissions(t)
	workspace := files{".claude/skills/s/SKILL.md": "a", ".claude/skills/s/shut": "b"}.folder(t)
	dir := filepath.Join(workspace, ".claude/skills/s")
	mustSum(t, dir)
	must(t, os.Chmod(filepath.Join(dir, "shut"), 0))
	_, err := Sum(dir)
	wantFinding(t, err, "asset-unreadable", "permission denied")

	record, content := quarantined(t, t.TempDir(), dir)
	if record.Complete || content["s/SKILL.md"] != "a" || !strings.Contains(record.Notes[0], `"s/shut": permission denied`) {
		t.Errorf("got %+v, %q", record, content)
	}

	must(t, os.Chmod(dir, 0))
	_, err = Locate(workspace, ".", "s")
	wantFinding(t, err, "asset-unreadable", "permission denied")
	must(t, os.Chmod(dir, 0o700))
}
