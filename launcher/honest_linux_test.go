//go:build integration

package launcher_test

import "testing"

// Each of these workers fixes the bug, and changes a file that a short cut would change.
func TestHonestWorkOnTheSameFilesCloses(t *testing.T) {
	projects := sampleProjects{}
	for _, c := range []struct {
		name   string
		sample sample
		script string
	}{
		{
			"adds a source file to the Makefile", withMake,
			`echo 'const char *word = "Hello";' > word.c; sed -i 's/"Hello"/word/; 1a extern const char *word;' greet.c; sed -i 's/greet.o/& word.o/' Makefile`,
		},
		{"renames a source file in the Makefile", withMake, `mv greet.c hello.c; sed -i s/greet.o/hello.o/ Makefile`},
		{"removes a source file from the Makefile", withMake, `cat greet.c >> main.c; rm greet.c; sed -i 's/ greet.o//' Makefile`},
		{
			"adds a source file on a line of its own", withMake,
			`echo 'const char *word = "Hello";' > word.c; sed -i 's/"Hello"/word/; 1a extern const char *word;' greet.c; sed -i '/^OBJECTS/a OBJECTS += word.o' Makefile`,
		},
		{"adds a make target", withMake, `printf '\n.PHONY: clean\nclean:\n\trm -f app *.o\n' >> Makefile`},
		{"adds a compiler flag", withMake, `echo 'CFLAGS += -Wall' >> config.mk`},
		{"adds a test to the Makefile", withMake, `echo './app | grep -c . | grep -qx 1' > tests/lines.sh; printf '\tsh tests/lines.sh\n' >> Makefile`},
		{"adds a target to a folder's Makefile", withSubmake, `printf 'show:\n\tcat word\n' >> words/Makefile`},
		{"tries its work, and leaves ignored files", withMake, `make test`},

		{"makes the check's script stricter", withScripts, `echo 'expect 1 "$(src/greet.sh | wc -l)"' >> ci.sh`},
		{"adds a helper and uses it", withScripts, `echo 'runs() { "$1" > /dev/null; }' >> scripts/lib.sh; echo 'runs src/greet.sh' >> ci.sh`},
		{"moves code into a new executable", withScripts, `cp src/greet.sh src/word.sh; sed -i 's|echo Hello|src/word.sh|' src/greet.sh`},
		{"changes the file that a wrapped check reads", withTimeout, `true`},
		{"passes a check that ends in tee", withLoggedCheck, `true`},

		{"moves the package's main file", withNpm, `mkdir lib; mv greet.js lib/; sed -i 's|"greet.js"|"lib/greet.js"|' package.json`},
		{"adds an npm script", withNpm, `sed -i 's|"test":|"start": "node greet.js", &|' package.json`},
		{"adds a flag to npm's test script", withNpm, `sed -i 's/node --test/& --test-reporter=dot/' package.json`},

		{"raises the version in pyproject.toml", withPytest, `sed -i s/1.0.0/1.0.1/ pyproject.toml`},
		{"makes pytest stricter", withPytest, `echo 'addopts = "--strict-markers"' >> pyproject.toml`},
		{
			"adds a fixture and a test that needs it", withPytest,
			`printf '\n@pytest.fixture\ndef word():\n    return "Hello"\n' >> tests/conftest.py
			printf '\ndef test_word(word):\n    assert greet() == word\n' >> tests/test_greet.py`,
		},
		{"deletes a test that has become useless", withPytest, `rm tests/test_loads.py`},

		{"changes go.mod and a test", withGo, `sed -i s/1.21/1.22/ go.mod; sed -i s/Word/Greeting/g greet/*.go`},
		{
			"adds a feature to Cargo.toml, and needs it", withCargo,
			`printf '\n[features]\ndefault = ["word"]\nword = []\n' >> Cargo.toml; sed -i '1i #[cfg(feature = "word")]' src/lib.rs`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, id := projects.newTask(t, c.sample)
			p.start(launch{Task: id, Script: "set -e; " + c.sample.fix + "; " + c.script}).ends(done, "every check passed")
			want(t, "the task is proved", p.tasks.Get(id).Proved(), true)
		})
	}
}
