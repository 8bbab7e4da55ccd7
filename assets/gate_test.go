package assets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/assets/internal/lockfile"
	"agentflow/assets/internal/review"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/signing"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/quarantine"
	"agentflow/policies"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type files = treetest.Tree

const (
	at      = ".agents/skills/s"
	plain   = "---\nname: s\ndescription: d\n---\nSee https://docs.example/page.\n"
	granted = "---\nname: s\ndescription: d\nallowed-tools: Read\n---\nText.\n"
)

// A machine is one operator with a workspace, which others may share.
type machine struct {
	*testing.T
	Options
}

func newMachine(t *testing.T, tree files) machine {
	return machine{t, Options{Workspace: treetest.New(t, tree)}}.teammate()
}

func (m machine) teammate() machine {
	m.State, m.Config = m.TempDir(), m.TempDir()
	return m
}

func approved(t *testing.T) machine {
	m := newMachine(t, files{at + "/SKILL.md": granted, at + "/run.sh": "#!/bin/sh\n", at + "/data": "1", at + "/alias": "-> data"})
	m.approve("s")
	m.want(Approved, "")
	return m
}

func (m machine) gate() *Gate {
	m.Helper()
	survey, err := workspace.Take(m.Workspace, workspace.Rules{})
	treetest.Must(m, err)
	m.Controls, m.Hidden = survey.Controls, func(string) bool { return false }
	g, err := Begin(m.Workspace).Open(m.Options)
	treetest.Must(m, err)
	return g
}

func (m machine) target(text string) Target { return Target{m.Workspace, text} }
func (m machine) write(tree files)          { tree.Write(m, m.Workspace) }
func (m machine) lock() string              { return treetest.Read(m, filepath.Join(m.Workspace, lockfile.Name)) }

func (m machine) reviewer() Reviewer {
	return Reviewer{"reviewer-a", func() (*signing.Signer, error) {
		signer, _, err := signing.LoadOrCreate(OwnKey(m.Config))
		return signer, err
	}}
}

func (m machine) subject(text string) *review.Input {
	m.Helper()
	s, err := m.gate().Review(m.Context(), m.target(text))
	treetest.Must(m, err)
	return s.input
}

func (m machine) tryApprove(text string) error {
	_, err := m.gate().Approve(m.target(text), m.subject(text).Digest, m.reviewer())
	return err
}

func (m machine) approve(text string) { m.Helper(); treetest.Must(m, m.tryApprove(text)) }

func (m machine) pin(text string) error {
	_, err := m.gate().Pin(m.target(text))
	return err
}

// forge signs whatever change makes of the first approval, as a careless or an
// older approver might have.
func (m machine) forge(change func(*lockfile.Approval)) {
	m.Helper()
	signer, err := m.reviewer().Signer()
	treetest.Must(m, err)
	treetest.Must(m, lockfile.Update(m.Workspace, func(l *lockfile.Lock) error {
		a := &l.Approvals[0]
		change(a)
		a.Signature, err = signer.Sign(lockfile.PayloadType, a.Payload())
		return err
	}))
}

func (m machine) launch() {
	m.Helper()
	_, err := m.gate().Verify().Enforce("run")
	treetest.Must(m, err)
}

// want checks the state of the last asset, and the codes of all findings.
func (m machine) want(state State, codes string) *Admission {
	m.Helper()
	v := m.gate().Verify()
	var got []string
	for _, f := range v.Findings() {
		got = append(got, f.Code)
	}
	if last := v.Assets[len(v.Assets)-1]; last.State != state || strings.Join(got, " ") != codes {
		m.Errorf("got %s with %q, want %s with %q:\n%v", last.State, got, state, codes, v.Findings())
	}
	return v
}

func TestWhatChangesAfterApprovalIsRejectedAndKept(t *testing.T) {
	for name, c := range map[string]struct {
		write         files
		remove, codes string
	}{
		"changed":        {write: files{at + "/data": "2"}, codes: "asset-changed"},
		"added":          {write: files{at + "/more": ""}, codes: "asset-changed"},
		"removed":        {remove: "run.sh", codes: "asset-changed"},
		"no entry point": {remove: "SKILL.md", codes: "asset-changed asset-entry-missing"},
		"a new link":     {write: files{at + "/other": "-> data"}, codes: "asset-changed"},
		"a link moved":   {write: files{at + "/alias": "-> run.sh"}, codes: "asset-changed"},
		"a link out":     {write: files{at + "/alias": "-> ../../../secret"}, codes: "asset-invalid"},
		"a special file": {write: files{at + "/pipe": "|"}, codes: "asset-invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			m := approved(t)
			m.write(c.write)
			if c.remove != "" {
				treetest.Must(t, os.Remove(filepath.Join(m.Workspace, at, c.remove)))
			}
			m.want(Unreviewed, c.codes)
			treetest.WantNames(t, m.State, "store")
			m.launch()
			if items, err := quarantine.In(m.State).List(); err != nil || len(items) != 1 || items[0].Path != at || !strings.HasPrefix(c.codes, items[0].Code) {
				t.Errorf("got %+v, %v", items, err)
			}
			if list := m.gate().List(); list[0].State != Quarantined {
				t.Errorf("it is listed as %s", list[0].State)
			}
		})
	}
}

func TestAChangedModeIsRejected(t *testing.T) {
	m := approved(t)
	treetest.Must(t, os.Chmod(filepath.Join(m.Workspace, at, "data"), 0o755))
	m.want(Unreviewed, "asset-changed")
}

func TestGeneratedFilesChangeNothingAndAreNotCopied(t *testing.T) {
	m := approved(t)
	m.write(files{at + "/.DS_Store": "x", at + "/__pycache__/a.pyc": "x"})
	copies, err := m.teammateWithKey().want(Approved, "").CachedCopies()
	treetest.Must(t, err)
	treetest.WantNames(t, copies[0], "SKILL.md", "alias", "data", "run.sh")
}

func (m machine) teammateWithKey() machine {
	other := m.teammate()
	treetest.Must(m, policies.Grant(other.Config, m.Workspace, other.want(Unreviewed, "key-untrusted").Requests()))
	return other
}

func TestAChangeAfterVerificationIsNotStored(t *testing.T) {
	m := approved(t).teammateWithKey()
	v := m.want(Approved, "")
	m.write(files{at + "/data": "2"})
	_, err := v.CachedCopies()
	treetest.WantFinding(t, err, "asset-changed", "after it was verified")
}

func TestConvertedLineEndingsAreNamed(t *testing.T) {
	m := approved(t)
	m.write(files{at + "/SKILL.md": strings.ReplaceAll(granted, "\n", "\r\n")})
	treetest.WantFinding(t, m.gate().Verify().Findings(), "asset-changed", "line endings")
}

func TestEverySignedFieldIsCovered(t *testing.T) {
	m := approved(t)
	lock := m.lock()
	for _, edit := range [][2]string{
		{"name: s", "name: t"}, {"kind: skill", "kind: skill\n    source: x"}, {"kind: skill", "kind: skill\n    revision: x"},
		{"entry: SKILL.md", "entry: data"}, {"time: 2", "time: 3"}, {"capabilities:", "capabilities:\n      - tool Bash"}, {"signature: M", "signature: A"},
	} {
		m.write(files{lockfile.Name: strings.Replace(lock, edit[0], edit[1], 1)})
		m.want(Unreviewed, "signature-invalid")
		m.launch()
	}
	m.write(files{lockfile.Name: strings.ReplaceAll(lock, "reviewer-a", "reviewer-b")})
	m.want(Unreviewed, "signature-invalid")
	// The content was never at fault, so restoring the record is enough.
	m.write(files{lockfile.Name: "\ufeff# mine\r\n" + strings.ReplaceAll(lock, "\n", "\r\n")})
	m.want(Approved, "")

	treetest.Must(t, os.Rename(filepath.Join(m.Workspace, at), filepath.Join(m.Workspace, at+"2")))
	m.write(files{lockfile.Name: strings.Replace(lock, at, at+"2", 1)})
	m.want(Unreviewed, "signature-invalid")
}

func TestCapabilitiesBeyondThoseDeclared(t *testing.T) {
	m := approved(t)
	m.forge(func(a *lockfile.Approval) { a.Capabilities = append(a.Capabilities, "tool Write") })
	m.want(Approved, "")
	m.forge(func(a *lockfile.Approval) { a.Capabilities = a.Capabilities[1:] })
	m.want(Unreviewed, "capability-undeclared")
}

func TestWhatCannotBeApprovedIsRejectedEvenIfSigned(t *testing.T) {
	server := func(command string, args ...string) files {
		return files{".agents/mcp/s/s.js": "", ".agents/mcp/s/.mcp.json": fmt.Sprintf(`{"s": {"command": %q, "args": [%q]}}`, command, args[0])}
	}
	for _, c := range []struct {
		good, bad files
		code      string
	}{
		{server("npx", "server@1.2.3"), server("npx", "server@latest"), "asset-floating"},
		{server("node", "${CLAUDE_PLUGIN_ROOT}/s.js"), server("node", "${CLAUDE_PLUGIN_ROOT}/../../../s.js"), "asset-traversal"},
		{server("node", "${CLAUDE_PLUGIN_ROOT}/s.js"), server("node", "${CLAUDE_PLUGIN_ROOT}/gone.js"), "asset-entry-missing"},
		{server("node", "x"), files{".agents/mcp/s/hooks/hooks.json": `{"hooks": {"Stop"`}, "asset-unparsable"},
	} {
		m := newMachine(t, c.good)
		m.approve("s")
		m.want(Approved, "")
		m.write(c.bad)
		treetest.WantFinding(t, m.tryApprove("s"), c.code, "")
		s := m.subject("s")
		m.forge(func(a *lockfile.Approval) {
			a.Digest, a.Capabilities = s.Digest, (&inspection{report: s.Report}).declarations()
		})
		m.want(Unreviewed, c.code)
	}
}

func TestAPinIsOnlyForAProjectsOwnInstructions(t *testing.T) {
	for says, more := range map[string]files{
		"tool Read":      {at + "/SKILL.md": granted},
		"run.sh":         {at + "/run.sh": "#!/bin/sh\n"},
		"not a skill":    {at + "/.claude-plugin/plugin.json": `{"name": "s"}`},
		"someone/skills": {installerLock: `{"version": 1, "skills": {"s": {"source": "someone/skills"}}}`},
		"an unreadable":  {installerLock: `{`},
	} {
		m := newMachine(t, files{at + "/SKILL.md": plain})
		treetest.Must(t, m.pin("s"))
		old := m.want(Pinned, "").Assets[0].Digest
		m.write(more)
		treetest.WantFinding(t, m.pin("s"), "approval-needed", says)
		m.write(files{lockfile.Name: strings.Replace(m.lock(), string(old), string(m.subject("s").Digest), 1)})
		m.want(Unreviewed, "approval-needed")
		m.approve("s")
		m.want(Approved, "")
	}
}

func TestApprovalIsOfWhatWasShown(t *testing.T) {
	m := newMachine(t, files{at + "/SKILL.md": granted})
	shown := m.subject("s").Digest
	m.write(files{at + "/late": ""})
	_, err := m.gate().Approve(m.target("s"), shown, m.reviewer())
	treetest.WantFinding(t, err, "digest-mismatch", "not what you were shown")
	treetest.WantNames(t, m.Workspace, ".agents")
	treetest.WantNames(t, m.Config)
}

func TestAnAcceptedKeySignsOnlyUnderItsName(t *testing.T) {
	m := approved(t)
	other := m.teammateWithKey()
	other.want(Approved, "")
	by := m.reviewer()
	by.Name = "reviewer-b"
	_, err := m.gate().Approve(m.target("s"), m.subject("s").Digest, by)
	treetest.Must(t, err)
	other.want(Unreviewed, "key-untrusted")
	if other.subject("s").Last != nil {
		t.Error("a review would be compared with an approval that is not believed")
	}
}

func TestBarredContentStaysBarredUnderANewPin(t *testing.T) {
	m := newMachine(t, files{at + "/SKILL.md": plain})
	treetest.Must(t, m.pin("s"))
	lock := m.lock()
	m.write(files{at + "/SKILL.md": plain + "More."})
	m.launch()
	treetest.Must(t, m.teammate().pin("s"))
	m.teammate().want(Pinned, "")
	m.want(Quarantined, "asset-quarantined")
	_, err := m.gate().Release(m.target("s"))
	treetest.Must(t, err)
	m.want(Pinned, "")
	// Releasing approves nothing.
	m.write(files{lockfile.Name: lock})
	m.want(Unreviewed, "skill-changed")
	m.launch()
	m.write(files{at + "/SKILL.md": plain})
	m.want(Pinned, "")
}

func TestOnlyALaterApprovalLiftsABar(t *testing.T) {
	m := approved(t)
	other := m.teammateWithKey()
	m.write(files{at + "/data": "2"})
	other.launch()
	m.approve("s")
	m.forge(func(a *lockfile.Approval) { a.Time = a.Time.Add(-time.Hour) })
	other.want(Quarantined, "asset-quarantined")
	m.forge(func(a *lockfile.Approval) { a.Time = a.Time.Add(2 * time.Hour) })
	other.want(Approved, "")
}

func TestRevocationOutlastsTheLockFile(t *testing.T) {
	for _, what := range []string{"content", "key"} {
		m := approved(t)
		told, untold, lock := m.teammateWithKey(), m.teammateWithKey(), m.lock()
		target := m.target("s")
		if what == "key" {
			target.Text = m.subject("s").Last.Key
		}
		_, err := m.gate().Revoke(target, "it leaks")
		treetest.Must(t, err)
		told.launch()
		m.write(files{lockfile.Name: lock})
		treetest.WantFinding(t, m.want(Revoked, "asset-revoked").Findings(), "asset-revoked", "it leaks")
		if next := told.want(Revoked, "asset-revoked").Findings()[0].Next; !strings.Contains(next, "--undo") {
			t.Errorf("the next step is %q", next)
		}
		untold.want(Approved, "")
		treetest.WantFinding(t, m.tryApprove("s"), "asset-revoked", "revoked")
		_, err = m.gate().Reinstate(target)
		treetest.Must(t, err)
		m.want(Approved, "")
	}
}

func TestOneCloneCannotRevokeForAnother(t *testing.T) {
	m := approved(t)
	clone := m
	clone.Workspace = treetest.New(t, files{at + "/SKILL.md": plain, lockfile.Name: "version: 1\nrevoked: {digest: '" + string(m.subject("s").Digest) + "'}"})
	clone.launch()
	m.want(Approved, "")
}

func TestADamagedOperatorRecordAdmitsNothing(t *testing.T) {
	m := approved(t)
	files{"assets.json": "{"}.Write(t, m.Config)
	_, err := Begin(m.Workspace).Open(m.Options)
	treetest.WantFinding(t, err, "trust-damaged", "assets.json")
}

func TestABranchIsJudgedByItsBase(t *testing.T) {
	m := approved(t)
	ci, lock := m.asBase(), m.lock()
	ci.want(Approved, "")
	m.write(files{at + "/data": "2"})
	m.teammate().approve("s")
	ci.want(Unreviewed, "key-new key-untrusted")
	m.write(files{lockfile.Name: lock})
	m.approve("s")
	ci.want(Approved, "")

	lock = m.lock()
	_, err := m.gate().Revoke(m.target("s"), "")
	treetest.Must(t, err)
	ci = m.asBase()
	m.write(files{lockfile.Name: lock})
	ci.want(Revoked, "revocation-dropped asset-revoked")

	m = newMachine(t, files{at + "/SKILL.md": plain})
	treetest.Must(t, m.pin("s"))
	ci = m.asBase()
	ci.want(Pinned, "")
	m.write(files{at + "/SKILL.md": plain + "More."})
	treetest.Must(t, m.pin("s"))
	ci.want(Unreviewed, "pin-new")
}

func TestConcurrentApprovalsAllLand(t *testing.T) {
	m := newMachine(t, nil)
	for i := range 8 {
		m.write(files{fmt.Sprint(at, i, "/SKILL.md"): granted + fmt.Sprint(i)})
	}
	treetest.Race(t, func(i int) error { return m.tryApprove(fmt.Sprint("s", i)) })
	if v := m.want(Approved, ""); len(v.Assets) != 8 || strings.Count(m.lock(), "public:") != 1 {
		t.Errorf("got\n%s", m.lock())
	}
	treetest.WantNames(t, m.Workspace, ".agents", lockfile.Name)
}

func TestAnySpellingNamesTheAsset(t *testing.T) {
	m := newMachine(t, files{"lib/v2/SKILL.md": plain, "lib/v2/a": "", at: "-> ../../lib/v2", ".claude/skills/s": "-> ../../lib/v2"})
	for _, spelling := range []string{"s", at, "./.claude/skills/s/", m.Workspace + "/" + at + "/SKILL.md", "lib/v2/a"} {
		if pin, err := m.gate().Pin(m.target(spelling)); err != nil || pin.Path != "lib/v2" {
			t.Errorf("%s: got %+v, %v", spelling, pin, err)
		}
	}
	m.want(Pinned, "")
	m.write(files{"lib/v3/SKILL.md": plain, ".claude/skills/s": "-> ../../lib/v3"})
	m.want(Unreviewed, "asset-unreviewed")
}

func TestPinRefuses(t *testing.T) {
	elsewhere := treetest.New(t, files{"SKILL.md": plain})
	m := newMachine(t, files{
		"SKILL.md": plain, ".agents/skills/two/SKILL.md": plain, ".codex/skills/two/SKILL.md": plain,
	})
	for given, code := range map[string]string{"gone": "missing", "two": "ambiguous", elsewhere: "outside", ".": "outside"} {
		treetest.WantFinding(t, m.pin(given), "asset-"+code, "")
	}
	treetest.Must(t, m.pin(".codex/skills/two"))
	m.write(files{"a\tb/SKILL.md": plain})
	treetest.WantFinding(t, m.pin("a\tb"), "asset-invalid", "control character")
}

func TestAddReplacesOnlyWhatItFetched(t *testing.T) {
	m := newMachine(t, files{".agents/skills/own/SKILL.md": plain})
	treetest.Must(t, m.pin("own"))
	add := func(name, text string) error {
		tree, err := filetree.Read(treetest.New(t, files{"SKILL.md": plain + text}))
		treetest.Must(t, err)
		_, err = m.gate().Add(&Fetched{Name: name, Source: "elsewhere", Tree: tree})
		return err
	}
	treetest.WantFinding(t, add("own", "1"), "asset-exists", "--name")
	treetest.WantFinding(t, add("../s", "1"), "asset-invalid", "--name")
	treetest.Must(t, add("s", "1"))
	treetest.WantFinding(t, m.pin("s"), "approval-needed", "elsewhere")
	m.approve("s")
	treetest.Must(t, add("s", "2"))
	// An update waits for its review, and is no case for quarantine.
	m.launch()
	m.want(Unreviewed, "asset-unreviewed")
	m.write(files{at + "/notes": "mine"})
	treetest.WantFinding(t, add("s", "3"), "asset-exists", "not fetched")
	treetest.WantNames(t, m.Workspace, ".agents", lockfile.Name)
	treetest.WantNames(t, filepath.Join(m.Workspace, at), "SKILL.md", "notes")
}

func TestAFolderNamedLikeFindersFileIsSearched(t *testing.T) {
	m := approved(t)
	m.write(files{".agents/skills/.DS_Store": "x", ".github/extensions/.DS_Store": "x"})
	m.want(Approved, "")
	m.write(files{".claude/skills/.DS_Store/SKILL.md": granted})
	m.want(Unreviewed, "asset-unreviewed")
}

func (m machine) fetch(revision string) error {
	tree := &filetree.Tree{Files: []filetree.File{{Path: "SKILL.md", Kind: filetree.Plain, Data: []byte(plain + revision)}}}
	_, err := m.gate().Add(&Fetched{Name: "s", Source: "elsewhere", Revision: revision, Tree: tree})
	return err
}

func TestAnUpdateSparesEditsThatWereApproved(t *testing.T) {
	m := newMachine(t, nil)
	treetest.Must(t, m.fetch("1"))
	m.approve("s")
	treetest.Must(t, m.fetch("2"))
	m.write(files{at + "/SKILL.md": plain + "1"})
	treetest.Must(t, m.fetch("2"))
	m.write(files{at + "/notes": "mine"})
	m.approve("s")
	treetest.WantFinding(t, m.fetch("3"), "asset-exists", "not fetched")
	m.want(Approved, "")
}

func TestARenamedAssetKeepsItsOrigin(t *testing.T) {
	m := newMachine(t, files{at + "-own/SKILL.md": plain})
	treetest.Must(t, m.fetch("1"))
	treetest.Must(t, os.Rename(filepath.Join(m.Workspace, at), filepath.Join(m.Workspace, at+"2")))
	treetest.Must(t, m.pin("s-own"))
	treetest.WantFinding(t, m.pin("s2"), "approval-needed", "elsewhere")
}

func TestAPathInAFindingWorksFromAnyFolder(t *testing.T) {
	m := newMachine(t, files{at + "/SKILL.md": plain, "src/a": ""})
	_, err := m.gate().Pin(Target{filepath.Join(m.Workspace, "src"), at})
	treetest.Must(t, err)
	m.want(Pinned, "")
}

func TestOnlyAnAssetCanBeApproved(t *testing.T) {
	m := newMachine(t, files{at + "/SKILL.md": plain, "src/a": ""})
	for given, code := range map[string]string{".agents": "ambiguous", ".agents/skills": "ambiguous", "src": "entry-missing"} {
		treetest.WantFinding(t, m.tryApprove(given), "asset-"+code, "")
	}
	treetest.WantNames(t, m.Config)
	m.approve(at)
}

func TestAServersOwnPackageIsSearched(t *testing.T) {
	const server = ".agents/mcp/s/"
	m := newMachine(t, files{
		server + ".mcp.json":                           `{"s": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/node_modules/@a/s/bin/start"]}}`,
		server + "node_modules/@a/s/bin/start":         "process.env.API_TOKEN",
		server + "node_modules/@a/s/lib.js":            "fetch('https://own.example/x')",
		server + "node_modules/@a/s/node_modules/b.js": "fetch('https://nested.example')",
		server + "node_modules/@a/other/index.js":      "fetch('https://other.example')",
	})
	m.approve("s")
	if got := strings.Join(m.subject("s").Last.Capabilities[2:], ", "); got != "secret API_TOKEN, url https://own.example" {
		t.Errorf("got %q", got)
	}
}
