package assets

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/testkit/treetest"
)

// asBase returns CI for the same workspace, with the present lock file as its base.
func (m machine) asBase() machine {
	m.Helper()
	lock, err := lockfile.Parse(lockfile.Name, []byte(m.lock()))
	treetest.Must(m, err)
	return machine{m.T, Options{Workspace: m.Workspace, CI: true, Base: lock}}
}

func TestABranchCannotPinAheadOfTheContent(t *testing.T) {
	m := approved(t)
	ci := m.asBase()
	ci.want(Approved, "")
	m.write(files{at + "2/SKILL.md": plain})
	treetest.Must(t, m.pin("s2"))
	treetest.Must(t, os.RemoveAll(filepath.Join(m.Workspace, at+"2")))
	ci.want(Approved, "pin-new")
	m.asBase().want(Approved, "")
}

func TestAnApprovalIsForOneKindOfAsset(t *testing.T) {
	m := approved(t)
	m.write(files{".claude/skills/s": "-> ../../" + at})
	m.want(Approved, "")
	m.write(files{".agents/plugins/s": "-> ../skills/s"})
	m.want(Unreviewed, "capability-undeclared")
	m.approve("s")
	m.want(Approved, "")
}

func TestABranchCannotBringBackAReplacedApproval(t *testing.T) {
	m := approved(t)
	m.forge(func(a *lockfile.Approval) { a.Time = a.Time.Add(-time.Hour) })
	earlier := files{lockfile.Name: m.lock(), at + "/data": "1"}
	m.write(files{at + "/data": "2"})
	m.approve("s")
	ci := m.asBase()
	ci.want(Approved, "")
	m.write(earlier)
	ci.want(Approved, "approval-older")
	m.approve("s")
	ci.want(Approved, "")
}
