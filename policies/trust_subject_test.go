package policies

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// In each script, ws is the workspace. The repositories ours, fork and other stand beside it.
const subjectPrelude = `
commit() { git -C "$1" -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m "$2"; }
create() { git init -q "$1"; commit "$1" "$2"; }
clone() { rm -rf ws; git clone -q $3 "file://$PWD/$1" ws; git -C ws remote set-url origin "$2"; }
ours=https://me:hunter2@git.test/acme/app.git theirs=https://git.test/stranger/app
`

func shellIn(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", subjectPrelude+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestConsentIsTiedToTheRepository(t *testing.T) {
	const cloned, local, plain = "clone ours $ours", "create ws mine", "mkdir ws"
	for name, c := range map[string]struct {
		trusted string
		// Consent is used after each of the steps in then, and holds until the last.
		then  []string
		holds bool
	}{
		"a new commit":                {cloned, []string{"commit ws more"}, true},
		"a new token":                 {cloned, []string{"git -C ws remote set-url origin https://x:other@git.test/acme/app.git"}, true},
		"a renamed remote repository": {cloned, []string{"git -C ws remote set-url origin https://git.test/new/app"}, true},
		"an orphan branch":            {cloned, []string{"git -C ws checkout -q --orphan pages; commit ws pages"}, true},
		"a fresh clone":               {cloned, []string{"clone ours git@GIT.test:acme/app"}, true},
		"a shallow clone":             {cloned, []string{"clone ours $ours --depth=1"}, true},
		"git init":                    {plain, []string{"create ws mine; git -C ws remote add origin $ours"}, true},
		"published and cloned again":  {local, []string{"git -C ws remote add origin $ours; git clone -q ws pushed", "clone pushed $ours"}, true},

		"another repository":              {cloned, []string{"clone other $theirs"}, false},
		"a fork":                          {cloned, []string{"clone fork $theirs; git -C ws remote add upstream $ours"}, false},
		"another that names our remote":   {cloned, []string{"clone other $ours"}, false},
		"a plain folder":                  {cloned, []string{"rm -rf ws; mkdir ws"}, false},
		"a copy of a local one's history": {local, []string{"mv ws old; git clone -q old ws; git -C ws remote remove origin"}, false},
		"another plain folder":            {plain, []string{"mv ws old; mkdir ws"}, false},
		"a clone into a plain folder":     {plain, []string{"git clone -q other ws"}, false},
		"a second git init":               {plain, []string{"create ws mine", "mv ws/.git old; create ws theirs"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, dir, asked := t.TempDir(), t.TempDir(), []Request{{"env", "CI"}}
			ws := dir + "/ws"
			shellIn(t, dir, "create ours first; commit ours second; git clone -q ours fork; create other other; "+c.trusted)
			check(t, Grant(config, ws, asked))
			for _, step := range c.then {
				wantUngranted(t, config, ws, asked, nil)
				shellIn(t, dir, step)
			}
			if c.holds {
				wantUngranted(t, config, ws, asked, nil)
			} else {
				wantUngranted(t, config, ws, asked, asked)
				// Consent to the newcomer does not bring back the earlier grants.
				check(t, Grant(config, ws, []Request{{"env", "OTHER"}}))
				wantUngranted(t, config, ws, append(asked, Request{"env", "OTHER"}), asked)
			}
			if stored, _ := os.ReadFile(onlyTrustFile(t, config)); strings.Contains(string(stored), "hunter2") {
				t.Errorf("a password is in %s", stored)
			}
		})
	}
}

func TestEarlierConsentIsTiedToTheRepositoryThatFirstUsesIt(t *testing.T) {
	config, dir, asked := t.TempDir(), t.TempDir(), []Request{{"env", "CI"}}
	shellIn(t, dir, "create ours ours; create other other; mkdir ws")
	check(t, Grant(config, dir+"/ws", asked))
	file := onlyTrustFile(t, config)
	stored, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file, regexp.MustCompile(`"subject": \{[^}]*\},`).ReplaceAll(stored, nil), 0o600))
	shellIn(t, dir, "clone ours $ours")
	wantUngranted(t, config, dir+"/ws", asked, nil)
	shellIn(t, dir, "clone other $theirs")
	wantUngranted(t, config, dir+"/ws", asked, asked)
}

func TestAReadGrantCoversAProgram(t *testing.T) {
	config, ws := t.TempDir(), t.TempDir()
	check(t, Grant(config, ws, []Request{{"read", "/opt/sdk"}, {"program", "/opt/x"}}))
	wider := []Request{{"program", "/opt/x/tool"}, {"read", "/opt/x"}}
	wantUngranted(t, config, ws, append(wider, Request{"program", "/opt/sdk/tool"}, Request{"program", "/opt/x"}), wider)
}
