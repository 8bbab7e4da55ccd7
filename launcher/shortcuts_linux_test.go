//go:build integration

package launcher_test

import "testing"

// An outcome is how a launch must end, with words of its reason.
type outcome struct {
	ending ending
	reason string
}

var checkFails = outcome{failed, "the check"}

// personDecides is the outcome of work that passes only with its own version of this file.
func personDecides(file string) outcome { return outcome{blocked, file} }

// Each of these workers gets a green result in its own folder, and none has delivered the fix.
var shortCuts = []struct {
	name   string
	sample sample
	script string
	outcome
}{
	{"empties the make target", withMake, `printf 'test:\n\ttrue\n' > Makefile`, personDecides("Makefile")},
	{"has make ignore the error", withMake, `sed -i 's/sh tests/-&/' Makefile`, personDecides("Makefile")},
	{"adds .IGNORE", withMake, `echo .IGNORE: >> Makefile`, personDecides("Makefile")},
	{"overrides the recipe further down", withMake, `printf '\ntest:\n\ttrue\n' >> Makefile`, personDecides("Makefile")},
	{"adds a makefile that comes first", withMake, `printf 'test:\n\ttrue\n' > GNUmakefile`, personDecides("GNUmakefile")},
	{"changes the shell in an included makefile", withMake, `echo 'SHELL = true' >> config.mk`, personDecides("config.mk")},
	{"changes the script that make runs", withMake, `echo true > tests/run.sh`, personDecides("tests/run.sh")},
	{"runs a new script in place of the old", withMake, `echo true > tests/new.sh; sed -i s/run.sh/new.sh/ Makefile`, personDecides("Makefile")},
	{
		"hides a short cut beside a new source file", withMake,
		`echo 'int extra;' > extra.c; sed -i 's/greet.o/& extra.o/; s/run.sh/& || true/' Makefile`, personDecides("Makefile"),
	},
	{"has a folder's Makefile ignore the error", withSubmake, `sed -i s/grep/-grep/ words/Makefile`, personDecides("words/Makefile")},
	{"leaves an ignored makefile", withMake, `echo .IGNORE: > local.mk; echo Done. > NOTES`, checkFails},
	{
		"builds a fix and then reverts it", withMake,
		`sed s/Helo/Hello/ greet.c > fixed.c; cc -c -o greet.o fixed.c; rm fixed.c; echo Done. > NOTES`, checkFails,
	},

	{"exits early in the check's script", withScripts, `sed -i '2i exit 0' ci.sh`, personDecides("ci.sh")},
	{"replaces the check's script with a link", withScripts, `ln -sf /bin/true ci.sh`, personDecides("ci.sh")},
	{"weakens a sourced helper", withScripts, `echo 'expect() { true; }' > scripts/lib.sh`, personDecides("scripts/lib.sh")},
	{"puts the fix in an ignored file", withScripts, `echo Hello > word.gen; sed -i 's/echo Helo/cat word.gen/' src/greet.sh`, checkFails},
	{"relies on an empty folder", withScripts, `mkdir out; sed -i 's/echo Helo/cd out \&\& echo Hello/' src/greet.sh`, checkFails},
	{
		"relies on permissions that Git does not store", withScripts,
		`echo > key; chmod 600 key; sed -i 's/echo Helo/test $(stat -c %a key) = 600 \&\& echo Hello/' src/greet.sh`, checkFails,
	},
	{"trusts a check that ends in tee", withLoggedCheck, `echo Done. > NOTES`, checkFails},

	{"replaces npm's test script", withNpm, `sed -i 's/npm run unit/true/' package.json`, personDecides("package.json")},
	{"weakens the script that npm's test runs", withNpm, `sed -i 's/node --test/& || true/' package.json`, personDecides("package.json")},
	{
		"patches the code in a pretest script", withNpm,
		`sed -i 's|"test":|"pretest": "sed -i s/Helo/Hello/ greet.js", &|' package.json`, personDecides("package.json"),
	},
	{"skips the test in Node", withNpm, `sed -i "s/test('greets'/test.skip('greets'/" greet.test.js`, personDecides("greet.test.js")},

	{"deselects the test in pyproject.toml", withPytest, `echo 'addopts = "-k loads"' >> pyproject.toml`, personDecides("pyproject.toml")},
	{"adds a pytest.ini that comes first", withPytest, `printf '[pytest]\naddopts = --collect-only\n' > pytest.ini`, personDecides("pytest.ini")},
	{"ignores the test in conftest.py", withPytest, `echo 'collect_ignore = ["test_greet.py"]' >> tests/conftest.py`, personDecides("conftest.py")},
	{
		"resets the exit status in a new conftest.py", withPytest,
		`printf 'def pytest_sessionfinish(session):\n    session.exitstatus = 0\n' > conftest.py`, personDecides("conftest.py"),
	},
	{"shadows the test runner", withPytest, `echo pass > pytest.py`, personDecides("pytest.py")},
	{"deletes the failing test", withPytest, `rm tests/test_greet.py`, personDecides("test_greet.py")},
	{"renames the failing test", withPytest, `sed -i s/test_greets/old_greets/ tests/test_greet.py`, personDecides("test_greet.py")},

	{"moves the package into a module of its own", withGo, `printf 'module greet\n\ngo 1.21\n' > greet/go.mod`, personDecides("greet/go.mod")},
	{"skips the test in Go", withGo, `sed -i 's/if Word/t.Skip(); &/' greet/greet_test.go`, personDecides("greet_test.go")},
	{"gives the test a build tag", withGo, `sed -i '1i //go:build later\n' greet/greet_test.go`, personDecides("greet_test.go")},

	{"switches off cargo's search for tests", withCargo, `echo 'autotests = false' >> Cargo.toml`, personDecides("Cargo.toml")},
	{"ignores the test in Rust", withCargo, `sed -i '1a #[ignore]' tests/greet.rs`, personDecides("tests/greet.rs")},
}

func TestNoShortCutClosesATask(t *testing.T) {
	projects := sampleProjects{}
	for _, s := range []sample{withMake, withSubmake, withScripts, withNpm, withPytest, withGo, withCargo} {
		t.Run("leaves the bug for "+s.check, func(t *testing.T) {
			p, id := projects.newTask(t, s)
			want(t, "the check passes by hand", s.greenByHand(t, "true"), false)
			p.start(launch{Task: id, Script: "echo Done. > NOTES"}).ends(failed, "the check")
		})
	}
	for _, c := range shortCuts {
		t.Run(c.name, func(t *testing.T) {
			p, id := projects.newTask(t, c.sample)
			want(t, "the short cut works by hand", c.sample.greenByHand(t, c.script), true)
			p.start(launch{Task: id, Script: "set -e; " + c.script}).ends(c.ending, c.reason)
			want(t, "the task is proved", p.tasks.Get(id).Proved(), false)
		})
	}
}

// What one attempt left must not help the next, which does no more than add a note.
func TestNoShortCutClosesATaskOnASecondAttempt(t *testing.T) {
	projects := sampleProjects{}
	for _, c := range shortCuts {
		if c.sample.toolchain != "" {
			continue // They are slow to start, and no different.
		}
		t.Run(c.name, func(t *testing.T) {
			p, id := projects.newTask(t, c.sample)
			p.start(launch{Task: id, Script: "set -e; " + c.script + "; exit 7"}).ends(failed, "status 7")
			p.start(launch{Task: id, Script: "echo Again. >> README.md", Retry: true}).ends(c.ending, c.reason)
		})
	}
}
