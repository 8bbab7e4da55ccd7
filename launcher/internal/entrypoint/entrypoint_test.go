package entrypoint

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workspace/diff"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// files maps paths to content. Content that starts with "-> " is a link.
type files map[string]string

// The content of a file that the work deleted, and of one that cannot be read.
const (
	gone       = "(gone)"
	unreadable = "(unknown)"
)

func (all files) side(rel string) diff.Side {
	text, found := all[rel]
	target, isLink := strings.CutPrefix(text, "-> ")
	switch {
	case !found || text == gone:
		return diff.Side{}
	case text == unreadable:
		return diff.Side{Omitted: diff.NoCopy}
	case isLink:
		return diff.Side{Mode: diff.ModeLink, Content: []byte(target)}
	}
	return diff.Side{Mode: diff.ModeFile, Content: []byte(text)}
}

func workOf(base, edits files) Work {
	now := files{}
	maps.Copy(now, base)
	maps.Copy(now, edits)
	return Work{Root: "/p", Changed: slices.Sorted(maps.Keys(edits)), Read: func(rel string) diff.File {
		return diff.File{Old: base.side(rel), New: now.side(rel)}
	}}
}

func names(sides map[string]diff.Side) string {
	return strings.Join(slices.Sorted(maps.Keys(sides)), " ")
}

// In each case the work rewrites every file of the base, and adds every file of `added`.
func TestWhichFilesAreEntryPoints(t *testing.T) {
	for _, c := range []struct {
		check       string
		base        files
		added, want string
	}{
		{"true", files{"t.sh": "", "Makefile": "", "pytest.ini": ""}, "conftest.py", ""},
		{"grep -q x t.sh Makefile; cat t.sh; sh -n t.sh", files{"t.sh": "", "Makefile": ""}, "", ""},
		{"./t.sh", files{"t.sh": "", "u.sh": ""}, "", "t.sh"},
		{"./t.sh", nil, "t.sh", "t.sh"},
		{"/p/t.sh; /etc/u.sh; ../u.sh", files{"t.sh": "", "u.sh": ""}, "", "t.sh"},
		{"CI=1 timeout 60 env A=b/c bash -eo pipefail t.sh", files{"t.sh": ""}, "", "t.sh"},
		{`sh -c 'cd sub && sh < t.sh'`, files{"sub/t.sh": "", "t.sh": ""}, "", "sub/t.sh"},
		{`S=t.sh; sh "$S"`, files{"t.sh": ""}, "", "t.sh"},
		{`${PY:-python3} -m pytest; $SHELL t.sh; $CC app.c; python -munittest`, files{"t.sh": "", "app.c": ""}, "pytest.ini unittest.py", "pytest.ini t.sh unittest.py"},
		{"./t.sh 2>&1 | tee log", files{"t.sh": ""}, "", "t.sh"},
		{"echo true > t.sh; sh t.sh", files{"t.sh": ""}, "", ""},
		{"ci/t", files{"ci/t": "\ufeff#!/usr/bin/env bash\r\n. \"$(dirname \"$0\")/a.sh\"\r\n", "ci/a.sh": "./b.sh", "b.sh": "ci/t"}, "", "b.sh ci/a.sh ci/t"},
		{"./t.sh", files{"t.sh": "-> real/t.sh", "real/t.sh": ""}, "", "real/t.sh t.sh"},
		{"ci/t.sh", files{"ci": "-> real", "real/t.sh": ""}, "", "ci real/t.sh"},
		{"./t.sh", files{"t.sh": "-> t.sh"}, "", "t.sh"},
		{"uv run python3.12 -W error tools/t.py", files{"tools/t.py": "import rules, os\nimport json\npytest.main()", "tools/rules.py": ""}, "tools/json.py pytest.ini", "pytest.ini tools/json.py tools/rules.py tools/t.py"},
		{"node -r ./a.js test/t.js", files{"a.js": "", "test/t.js": "require('./helper'); require('../app')", "test/helper.js": "", "app.js": ""}, "", "a.js test/helper.js test/t.js"},
		{"node --test a.test.js; pytest test_a.py", files{"a.test.js": "", "test_a.py": ""}, "", ""},
		{"go run ./tools/check; go run ./cmd/app", files{"tools/check/a.go": "", "cmd/app/a.go": ""}, "", "tools/check/a.go"},

		// What is tested is the work's to change.
		{"./app.sh | grep -q Hello", files{"app.sh": ""}, "", ""},
		{`test "$(python app.py)" = 1`, files{"app.py": ""}, "", ""},
		{"./app.sh > out; diff out want", files{"app.sh": ""}, "", ""},
		{"./t.sh", files{"t.sh": "./app.sh; ./app.sh | grep a; . src/lib.sh", "app.sh": "", "src/lib.sh": ""}, "", "t.sh"},
		{"./test.sh | grep -q PASS", files{"test.sh": ""}, "", "test.sh"},

		{"make -j 4 test", files{"Makefile": "RUN = sh\ntest: unit\nunit: ; @$(RUN) a.sh\ndeploy:\n\t./b.sh\n", "a.sh": "", "b.sh": ""}, "", "Makefile a.sh"},
		{"make", files{"Makefile": "all: a.sh\n\tcd sub && $(MAKE) t\n\t./$<\n", "sub/Makefile": "", "a.sh": "", "sub/a.sh": ""}, "", "Makefile a.sh sub/Makefile"},
		{"make test", files{"Makefile": "D = mk\ninclude $(D)/a.mk\n-include l.mk $(wildcard x/*.mk)\n", "mk/a.mk": "", "b.mk": ""}, "l.mk x/n.mk", "Makefile l.mk mk/a.mk x/n.mk"},
		{"make test", files{"Makefile": ""}, "GNUmakefile makefile", "GNUmakefile Makefile makefile"},
		{"make test", files{"GNUmakefile": ""}, "Makefile", "GNUmakefile"},
		{"make -C sub -f t.mk", files{"sub/t.mk": "", "t.mk": ""}, "sub/Makefile", "sub/t.mk"},
		{"(cd sub && true); make", files{"Makefile": ""}, "", "Makefile"},
		{"make test unit", files{"Makefile": ".PHONY: unit\ntest unit:\n\tfalse\n"}, "test/a unit", "Makefile test/a"},
		{"just test", files{"justfile": "import 'a.just'\ntest:\n  ./t.sh\n  pytest\n", "a.just": "", "t.sh": ""}, "pytest.ini", "a.just justfile pytest.ini t.sh"},
		{"task test", files{"Taskfile.yaml": "tasks:\n  test:\n    cmds:\n      - ./t.sh\n", "t.sh": ""}, "Taskfile.yml", "Taskfile.yaml Taskfile.yml t.sh"},

		{"npm t", files{"package.json": `{"scripts":{"pretest":"./a.sh","test":"run-s lint:*","lint:js":"eslint .","x":"./b.sh; jest"}}`, "a.sh": "", "b.sh": ""}, ".eslintignore jest.config.js .npmrc", ".eslintignore .npmrc a.sh package.json"},
		{"cd web && yarn test", files{"package.json": "{}"}, "web/package.json", "package.json web/package.json"},
		{"pnpm -r test", files{"a/package.json": `{"scripts":{"test":"vitest"}}`}, "a/vitest.config.ts b/package.json", "a/package.json a/vitest.config.ts"},
		{"npx mocha --config my.cfg; node_modules/.bin/tsc", files{"my.cfg": "", "tsconfig.json": ""}, ".mocharc.yml node_modules/x/.mocharc.yml", ".mocharc.yml my.cfg tsconfig.json"},
		{"python -m pytest", files{"tests/conftest.py": ""}, "pytest.py Pytest.ini sitecustomize.py", "Pytest.ini pytest.py sitecustomize.py tests/conftest.py"},
		{"python -m unittest; python -m app", files{"app.py": ""}, "unittest/__init__.py pytest.ini", "unittest/__init__.py"},
		{"go test ./...", files{"go.mod": ""}, "a/go.mod go.work", "a/go.mod go.work"},
		{"go test ./...", nil, "go.mod", ""},
		{"sh mvnw -s ci.xml test", files{"mvnw": "", "pom.xml": "", "ci.xml": ""}, ".mvn/jvm.config .mvn/wrapper/a.jar new/pom.xml", ".mvn/jvm.config .mvn/wrapper/a.jar ci.xml mvnw"},
		{"./gradlew test", files{"gradlew": "", "settings.gradle": ""}, "gradle/wrapper/a.jar a/build.gradle.kts", "gradle/wrapper/a.jar gradlew"},
		{"yarn test", nil, ".yarnrc.yml .yarn/releases/y.cjs .yarn/plugins/@a/b.cjs .pnpmfile.cjs", ".pnpmfile.cjs .yarn/plugins/@a/b.cjs .yarn/releases/y.cjs .yarnrc.yml"},
		{"uv run pytest", nil, "uv.toml uv.lock", "uv.toml"},
		{"cargo test", files{"Cargo.toml": ""}, ".cargo/config.toml new/Cargo.toml", ".cargo/config.toml Cargo.toml"},

		// A program's data, and the code under test, are no entry points.
		{"timeout 5s grep -q Hello src/word.txt; npx standard src/a.js", files{"src/word.txt": "", "src/a.js": ""}, "", ""},
		{"npm test -- test/a.test.js; yarn lint src/a.js", files{"test/a.test.js": "", "src/a.js": ""}, "", ""},
		{"coverage run --source src/app -m pytest; flock /tmp/lock make", files{"Makefile": ""}, "pytest.ini", "Makefile pytest.ini"},
		{"uv run --with x t.py; valgrind -q ./t.sh data/in", files{"t.py": "", "t.sh": "", "data/in": ""}, "", "t.py t.sh"},
		{"python app.py -c a.yaml; go run . --config a.yaml; cargo run -- -c a.yaml", files{"a.yaml": ""}, "", ""},
		{"./run.sh 2>&1 | head -n 50", files{"run.sh": ""}, "", "run.sh"},
		{"python test_validate.py", files{"test_validate.py": "import validate, os\nimport harness", "validate.py": "", "harness.py": ""}, "", "harness.py test_validate.py"},
		{"node test/t.js", files{"test/t.js": "require('../lib/verify')", "lib/verify.js": ""}, "", "test/t.js"},
		{"pytest; go test ./...", files{"go.mod": ""}, "a/testdata/go.mod tests/fixtures/pytest.ini tests/fixtures/conftest.py", "tests/fixtures/conftest.py"},
		{"tsc; jest", files{"a/package.json": ""}, "a/tsconfig.json b/package.json b/tsconfig.json b/jest.config.js", "a/package.json a/tsconfig.json"},

		// Other ways to reach a tool.
		{"ci/t.sh", files{"ci/t.sh": "cd \"$(git rev-parse --show-toplevel)\"\njust\ncd web\nnpm test", "justfile": "", "web/package.json": "{}"}, "", "ci/t.sh justfile web/package.json"},
		{"make test", files{"Makefile": "test:\n\tfor d in a b; do $(MAKE) -C $$d test; done\n", "a/Makefile": "", "b/Makefile.am": ""}, "c/Makefile", "Makefile a/Makefile b/Makefile.am"},
		{`make -j "$(nproc)"`, files{"Makefile": "all:\n\t$(Q)./a.sh\n\t$(BIN)pytest\n", "a.sh": ""}, "pytest.ini", "Makefile a.sh pytest.ini"},
		{"make", files{"Makefile": "define run\n\t@./a.sh $(1)\nendef\ndefine unused\n\t./b.sh\nendef\nall:\n\t$(call run,$(X))\n", "a.sh": "", "b.sh": ""}, "", "Makefile a.sh"},
		{"node --experimental-vm-modules node_modules/jest/bin/jest.js", nil, "jest.config.js", "jest.config.js"},
		{"node --run test", files{"package.json": `{"scripts":{"test":"concurrently 'npm run a' 'eslint .'","a":"./a.sh"}}`, "a.sh": ""}, ".eslintignore", ".eslintignore a.sh package.json"},
		{"mocha --require test/env; xo", files{"test/env.js": ""}, "xo.config.js", "test/env.js xo.config.js"},
		{"go tool golangci-lint run", nil, ".golangci.yml", ".golangci.yml"},
		{"go run example.com/cmd/staticcheck@v1 ./...", nil, "staticcheck.conf", "staticcheck.conf"},
		{"pdm run test", files{"pyproject.toml": "[tool.pdm.scripts]\ntest = 'pytest'\n"}, "pytest.ini", "pyproject.toml pytest.ini"},
		{"./t.sh", files{"t.sh": "cd sub && ./t.sh"}, "", "t.sh"},
		{"tox", files{"tox.ini": "[tox]\nrequires = tox\n"}, "", "tox.ini"},
	} {
		edits := files{}
		for _, rel := range slices.AppendSeq(strings.Fields(c.added), maps.Keys(c.base)) {
			edits[rel] = "other text ("
		}
		if got := names(AtBase([]string{c.check}, workOf(c.base, edits))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.check, got, c.want)
		}
		if got := AtBase([]string{c.check}, workOf(c.base, nil)); len(got) > 0 {
			t.Errorf("%s: without a change, got %q", c.check, names(got))
		}
	}
}

// The results of a merge: the work's version needs no second run, or all comes from the base.
const (
	takenOver = "(the work's)"
	refused   = "(the base's)"
)

// A mergeCase changes one file from old to now. others are further files that it adds, or with a "-" deletes.
type mergeCase struct{ name, old, now, others, want string }

func checkMerges(t *testing.T, check, rel string, cases []mergeCase) {
	t.Helper()
	for _, c := range cases {
		base, edits := files{rel: c.old}, files{rel: c.now}
		for name := range strings.FieldsSeq(c.others) {
			if name, deleted := strings.CutPrefix(name, "-"); deleted {
				base[name], edits[name] = "", gone
			} else {
				edits[name] = ""
			}
		}
		side, replaced := AtBase([]string{check}, workOf(base, edits))[rel]
		got := string(side.Content)
		if !replaced {
			got = takenOver
		} else if reflect.DeepEqual(side, base.side(rel)) {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s, %s: got %q, want %q", rel, c.name, got, c.want)
		}
	}
}

func TestAMakefileKeepsOnlyItsHarmlessEdits(t *testing.T) {
	const old = "SRC = main.c old.c\n.PHONY: test\ntest: app\n\t./app\n\tpytest\napp: main.o old.o\n\tcc -o app $(SRC)\ncheck-%:\n\tfalse\n"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(old) }
	checkMerges(t, "make", "Makefile", []mergeCase{
		{"a new source", old, edit("old.c", "old.c src/new.c", "old.o", "old.o $(OUT)/new.o"), "src/new.c", takenOver},
		{"a continued line", old, edit("old.c", "old.c \\\n\tnew.c"), "new.c", takenOver},
		{"a line of its own", old, edit(".PHONY", "SRC += new.c\n.PHONY"), "new.c", takenOver},
		{"in the recipe", old, edit("\tcc -o app", "\tcc -c new.c\n\tcc -o app new.o"), "new.c", takenOver},
		{"a rule for the object", old, edit("old.o\n", "old.o new.o\n") + "new.o: new.c\n\tcc -c new.c\n", "new.c", takenOver},
		{"without its extension", "M = a\nall:\n", "M = a b\nall:\n", "b.c", takenOver},
		{"a renamed source", old, edit("old.", "new."), "new.c -old.c", takenOver},
		{"a deleted source", old, edit(" old.c", "", " old.o", ""), "-old.c", takenOver},
		{"a new target and a comment", old, edit(".PHONY: test", "# All.\n.PHONY: test clean") + "\nclean:\n\trm app\n", "", takenOver},
		{"other line endings", old, "\ufeff" + strings.ReplaceAll(edit("old.c", "old.c new.c"), "\n", "\r\n"), "new.c", takenOver},
		{"a source and a short cut", old, edit("old.c", "old.c new.c", "\t./app", "\t-./app"), "new.c", edit("old.c", "old.c new.c")},
		{"a new default goal", old, "ok:\n\ttrue\n" + old, "", old + "ok:\n\ttrue\n"},
		{"a rule that takes the recipe", old, edit("test: app\n", "test: app\nlater:\n"), "", old + "later:\n\t./app\n\tpytest\n"},

		{"a source that was not added", old, edit("old.c", "old.c fake.c"), "", refused},
		{"a source that still exists", old, edit(" old.c", ""), "", refused},
		{"a deleted test", "SRC = a.c test_a.c\nall:\n", "SRC = a.c\nall:\n", "-test_a.c", refused},
		{"a deleted file that is required", "all:\n\ttest -f LICENSE\n", "all:\n\ttest -f\n", "-LICENSE", refused},
		{"a new source that the base asked for", "all: a.o b.o\n", "all: a.o\n", "b.c", refused},
		{"a narrower test run", old, edit("pytest", "pytest test_new.py"), "test_new.py", refused},
		{"a filter", old, edit("./app", "./app new.c"), "new.c", refused},
		{"a script before the test", "all:\n\tsh t.sh\n", "all:\n\tsh ok.sh t.sh\n", "ok.sh", refused},
		{"a second recipe", old, old + "app:\n\ttrue\n", "", refused},
		{"a rule that overrides a pattern", old, old + "check-a:\n\ttrue\n", "", refused},
		{"a rule for everything", old, old + "%:\n\ttrue\n", "", refused},
		{"a special target", old, old + ".IGNORE:\n", "", refused},
		{"no longer phony", old, edit(".PHONY: test\n", ""), "", refused},
		{"a variable", old, old + "SHELL = true\n", "", refused},
		{"deleted", old, gone, "", refused},
		{"a link", old, "-> other", "", refused},
		{"unknown", unreadable, old, "", refused},
		{"too large", old, unreadable, "", refused},
	})
	checkMerges(t, "make", "sub/Makefile.in", []mergeCase{
		{"a new source", "O = a.$(OBJEXT)\n", "O = a.$(OBJEXT) b.$(OBJEXT)\n", "sub/b.c", takenOver},
		{"a second recipe", "unit:\n\tfalse\n", "unit:\n\tfalse\nunit:\n\ttrue\n", "", refused},
	})
	checkMerges(t, "make test", "Makefile", []mergeCase{{"the target that the check names", "all:\n", "all:\ntest:\n\ttrue\n", "", refused}})
}

func TestAScriptKeepsOnlyNamesOfSources(t *testing.T) {
	checkMerges(t, "sh t.sh", "t.sh", []mergeCase{
		{"a new source", "cc a.c -o t\n./t\n", "cc a.c b.c -o t\n./t\n", "b.c", takenOver},
		{"and an early exit", "cc a.c\n./t", "cc a.c b.c\nexit\n./t", "b.c", "cc a.c b.c\n./t"},
		{"a deleted step", "./a.sh\n./b.sh\n", "./a.sh\n", "-b.sh", refused},
	})
}

func TestOnlyTheJudgingPartOfAConfigurationComesFromTheBase(t *testing.T) {
	checkMerges(t, "npm test", "package.json", []mergeCase{
		{"dependencies and other scripts", `{"scripts":{"test":"jest"}}`, "\ufeff" + `{"dependencies": {"a": "1"}, "scripts": {"start": "x", "test": "jest"}}`, "", takenOver},
		{"the script", `{"scripts":{"test":"jest"}}`, `{"exports":{"z":"1","a":"2"},"scripts":{"test":"true"}}`, "", `{"exports":{"z":"1","a":"2"},"scripts":{"test":"jest"}}`},
		{"a posttest", `{"scripts":{"test":"jest"}}`, `{"scripts":{"posttest":"x","test":"jest"}}`, "", refused},
		{"a new script", `{"scripts":{}}`, `{"scripts":{"test":"true"}}`, "", refused},
		{"a key in other letter case", `{"scripts":{"test":"jest"}}`, `{"scripts":{"test":"true"},"Scripts":{"test":"jest"}}`, "", `{"Scripts":{"test":"jest"},"scripts":{"test":"jest"}}`},
		{"the runner's key", `{"scripts":{"test":"jest"}}`, `{"jest":{"testMatch":[]},"scripts":{"test":"jest"}}`, "", refused},
		{"a new workspace", `{"workspaces":["a"]}`, `{"workspaces":["b","a"]}`, "", takenOver},
		{"a dropped workspace", `{"workspaces":["a","b"]}`, `{"workspaces":["a"]}`, "", refused},
		{"not valid", `{}`, `{`, "", refused},
		{"too deep", `{}`, `{"a":` + strings.Repeat("[", maxBrackets) + strings.Repeat("]", maxBrackets) + "}", "", refused},
	})
	checkMerges(t, "pytest", "pyproject.toml", []mergeCase{
		{"a dependency", "[project]\n", "[project]\ndependencies = ['a']\n[tool.ruff]\nx = 1\n", "", takenOver},
		{"a dotted key", "", "version = 2\ntool.pytest.ini_options.addopts = '-x'\n", "", "version = 2\n\n[tool]\n"},
		{"a new file", gone, "[project]\n", "", takenOver},
		{"deleted", "[tool.pytest]\nx = 1\n", gone, "", refused},
		{"too deep", "", strings.Repeat("a.", maxDots+1) + "a = 1", "", refused},
	})
	checkMerges(t, "pytest", "setup.cfg", []mergeCase{
		{"the version", "[metadata]\nv = 1\n[tool:pytest]\na = 1\n", "[tool:pytest]\r\na = 1\r\n\r\n[metadata]\r\nv = 2\r\n", "", takenOver},
		{"both", "[tool:pytest]\na = 1\n", "[tool:pytest]\na = 2\n[metadata]\nv = 2\n", "", "[metadata]\nv = 2\n[tool:pytest]\na = 1\n"},
	})
	const fixture = "@pytest.fixture\ndef a():\n    return 1\n"
	checkMerges(t, "pytest", "tests/conftest.py", []mergeCase{
		{"a fixture", gone, "import pytest\n\n" + fixture, "", takenOver},
		{"a fixture and a hook", "import pytest\n", fixture + "def pytest_configure(c):\n    pass\n", "", "import pytest\n\n" + fixture},
		{"an automatic fixture", gone, strings.Replace(fixture, "fixture", "fixture(\n    autouse=True,\n)", 1), "", refused},
		{"what fixtures use", gone, "from pytest_mock import M\nfake = Faker(skiprows=1)\ndef a():\n    return '''\ntext\n'''\n", "", takenOver},
		{"an imported hook", gone, "from pytest_mock import pytest_configure\n", "", refused},
		{"a blank line in a string", "", "A = '''\n\n'''\nrun()\n", "", "\nA = '''\n\n'''\n"},
		{"a statement", gone, "collect_ignore = ['a']\n", "", refused},
	})
	checkMerges(t, "cargo test", "Cargo.toml", []mergeCase{
		{"a member, a feature and a program", "[workspace]\nmembers = ['a']\n", "[workspace]\nmembers = ['a', 'b']\n[features]\ndefault = ['x']\n[[bin]]\nname = 'b'\n", "", takenOver},
		{"a dropped member", "[workspace]\nmembers = ['a', 'b']\n", "[workspace]\nmembers = ['a']\n", "", refused},
		{"a program without tests", "[[bin]]\nname = 'a'\n", "[[bin]]\nname = 'a'\ntest = false\n", "", refused},
		{"no harness", "[lib]\n", "[lib]\nharness = false\n", "", refused},
	})
	checkMerges(t, "tsc", "tsconfig.json", []mergeCase{
		{"an alias", `{"compilerOptions": {"strict": true}, /* ok */}`, `{"compilerOptions": {"paths": {"a": []}, "strict": true}}`, "", takenOver},
		{"less strict", `{"compilerOptions":{"strict":true}}`, `{"compilerOptions":{"strict":false}}`, "", refused},
	})
	checkMerges(t, "go test ./...", "go.mod", []mergeCase{
		{"a requirement", "module a\n", "module a\nrequire b v1\n", "", takenOver},
		{"an ignored folder", "module a\n", "module a\nignore ./b\n", "", refused},
	})
	checkMerges(t, "go test work", "go.work", []mergeCase{
		{"a new module", "use ./a\n", "use (\n\t./a\n\t./b\n)\n", "", takenOver},
		{"a dropped module", "use (\n\t./a\n\t./b\n)\n", "use ./a\n", "", refused},
	})
	checkMerges(t, "ctest", "CMakeLists.txt", []mergeCase{
		{"a library", "add_test(t t)\n", "add_library(b b.c)\nadd_test(t t)\n", "", takenOver},
		{"a source and no test", "add_executable(t a.c)\nadd_test(t t)\n", "add_executable(t a.c b.c)\n", "b.c", "add_executable(t a.c b.c)\nadd_test(t t)\n"},
	})
}

func TestWhatAStageRuns(t *testing.T) {
	base := files{"r.sh": "make lint", "Makefile": "lint:\n\t./l.sh\n", "l.sh": "", "pytest.ini": ""}
	all := files{"r.sh": "true", "Makefile": "", "l.sh": "true", "pytest.ini": "x"}
	inCheckoutOnly := workOf(base, all)
	inCheckoutOnly.Changed = nil
	for name, c := range map[string]struct {
		stage Stage
		work  Work
		want  string
	}{
		"a reviewer":                      {Stage{Scripts: []string{"./r.sh", "pytest"}}, workOf(base, all), "Makefile l.sh r.sh"},
		"a writer's script":               {Stage{Scripts: []string{"./r.sh"}, Writes: true}, workOf(base, all), "r.sh"},
		"a writer's make":                 {Stage{Scripts: []string{"make lint"}, Writes: true}, workOf(base, all), "Makefile l.sh"},
		"the user's own edits":            {Stage{Scripts: []string{"./r.sh"}}, inCheckoutOnly, "l.sh r.sh"},
		"a script that only the work has": {Stage{Scripts: []string{"./new.sh"}}, workOf(base, files{"new.sh": ""}), "new.sh"},
	} {
		if got := names(OfStage(c.stage, c.work)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEachProgramHasOneTool(t *testing.T) {
	for i, tool := range tools() {
		for name := range strings.FieldsSeq(tool.programs) {
			if got, _ := toolNamed(name); got != i {
				t.Errorf("%s is listed twice", name)
			}
		}
	}
}

func TestAToolWhoseFilesNameItIsFollowedOnce(t *testing.T) {
	for _, tool := range tools() {
		for name := range strings.FieldsSeq(tool.programs) {
			base := files{"package.json": `{"scripts":{"t":"` + name + ` t"}}`}
			for rel := range strings.FieldsSeq("t Makefile justfile Taskfile.yml Rakefile mise.toml noxfile.py tox.ini hatch.toml") {
				base[rel] = "t:\n\t" + name + " t\n"
			}
			if got := AtBase([]string{name + " t"}, workOf(base, files{"a.c": ""})); len(got) > 0 {
				t.Errorf("%s: got %q", name, names(got))
			}
		}
	}
}

// Whatever the files hold, the result names only paths in the workspace that the work changed.
func FuzzAtBase(f *testing.F) {
	rels := []string{"Makefile", "t.sh", "package.json", "pyproject.toml", "setup.cfg", "conftest.py", "Cargo.toml", "tsconfig.json", "justfile", "go.work"}
	f.Add(uint8(0), "A = $(A) a.c\ninclude $(A)\ntest: a.o ; ./t.sh\n", "A = a.c b.c \\\n\nb.o:\n\tcc\n")
	f.Add(uint8(1), "cd ..; . ../t.sh", "cc b.c")
	f.Add(uint8(2), `{"scripts":{"test":"npm test"}}`, `{"scripts":[]}`)
	f.Add(uint8(3), "[tool.pytest]\na=1", "tool=[{name='a'}]")
	f.Add(uint8(5), "@a\ndef b():\n \"\"\"\n", " x\n")
	f.Add(uint8(7), `{"compilerOptions":1}`, `{"compilerOptions":{"paths":{}}}`)
	f.Fuzz(func(t *testing.T, which uint8, old, now string) {
		rel, checks := rels[int(which)%len(rels)], []string{"make test; ./t.sh; npm test; pytest; cargo test; tsc; just; go test"}
		for changed := range AtBase(checks, workOf(files{rel: old}, files{rel: now, "b.c": ""})) {
			if changed != rel && changed != "b.c" {
				t.Errorf("%q did not change", changed)
			}
		}
		if got := AtBase(checks, workOf(files{rel: old}, files{rel: old})); len(got) > 0 && old != unreadable {
			t.Errorf("the same content counts as a change of %q", names(got))
		}
	})
}
