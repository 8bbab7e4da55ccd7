package toolchain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

// selected returns the sandbox's PATH without HOME, and the verdict on a launch that needs program.
func selected(t *testing.T, home string, o Options, program string) (string, error) {
	t.Helper()
	v, err := SelectVersions(t.Context(), o, o.Workspace)
	if err == nil {
		err = v.Check(o, nil, []string{program}, func(string) bool { return true })
	}
	return strings.ReplaceAll(v.Path, home, ""), err
}

func TestPyenvsChoiceReplacesItsShims(t *testing.T) {
	for _, c := range []struct {
		variable, want string
		files          []string
		refused        bool
	}{
		{want: "3.9.1"},
		{variable: "3.12:3.9.1", want: "3.12.10 3.9.1", files: []string{"work/app/.python-version", "3.9.1"}},
		{variable: "system"},
		{want: "3.12.2", files: []string{"work/.python-version", "\ufeff# ours\r\n\r\npython-3.12.2\r\n"}},
		{want: "3.12.10", files: []string{"work/.python-version", "3.9.1", "work/app/.python-version", "3"}},
		{refused: true, files: []string{"work/app/.python-version", "3.1"}},
		{refused: true, files: []string{"work/app/.python-version", "../../work", "work/bin/python3", ""}},
	} {
		home, _ := newUser(t)
		fill(t, home, append(c.files, "work/app/a", "", ".pyenv/shims/python3", "", ".pyenv/version", "3.9.1\n")...)
		for _, version := range []string{"3.9.1", "3.12.2", "3.12.10", "3.13.0rc1"} {
			fill(t, home, ".pyenv/versions/"+version+"/bin/python3", "")
		}
		t.Setenv("PYENV_VERSION", c.variable)
		o, want := Options{Workspace: home + "/work/app", Path: "/first:" + home + "/.pyenv/shims:/last"}, "/first:"
		for version := range strings.FieldsSeq(c.want) {
			want += "/.pyenv/versions/" + version + "/bin:"
		}
		if path, err := selected(t, home, o, "python3"); path != want+"/last" || finding.Has(err, "tool-version-unknown") != c.refused {
			t.Errorf("%+v: PATH is %s, %v", c, path, err)
		}
		if _, err := selected(t, home, o, "make"); err != nil {
			t.Errorf("%+v: a launch with no need of Python: %v", c, err)
		}
	}
}

func TestAnotherProjectsEnvironmentNeedsConsent(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, ".pyenv/shims/python3", "", ".pyenv/versions/3/envs/corp/bin/python3", "", ".pyenv/versions/corp", "-> 3/envs/corp")
	fill(t, o.Workspace, ".python-version", "corp")
	o.Path = home + "/.pyenv/shims"
	for variable, want := range map[string]string{"": "[{read " + home + "/.pyenv/versions/3/envs/corp}]", "corp": "[]"} {
		t.Setenv("PYENV_VERSION", variable)
		v, err := SelectVersions(t.Context(), o, o.Workspace)
		check(t, err)
		same(t, "requests", []string{fmt.Sprint(v.Requests)}, want)
	}
}

func TestAsdfsChoiceReplacesItsShims(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, ".asdf/shims/go", "", ".tool-versions", "golang 1 # old\nnodejs 20\n",
		".asdf/installs/golang/1/go/bin/go", "", ".asdf/installs/golang/2/go/bin/go", "", ".asdf/plugins/golang/bin/list-bin-paths", "#!/bin/sh\necho go/bin\n",
		".asdf/installs/nodejs/20/bin/node", "", ".asdf/installs/nodejs/22/bin/node", "", ".asdf/plugins/nodejs/bin/list-legacy-filenames", "#!/bin/sh\necho .nvmrc\n")
	o.Path = home + "/.asdf/shims"
	gives := func(golang, node string) {
		t.Helper()
		path, err := selected(t, home, o, "go")
		check(t, err)
		same(t, "PATH", []string{path}, "/.asdf/installs/golang/"+golang+"/go/bin:/.asdf/installs/nodejs/"+node+"/bin")
	}
	gives("1", "20")
	fill(t, o.Workspace, ".tool-versions", "golang 2\r\n", ".nvmrc", "v22\n")
	gives("2", "20")
	fill(t, home, ".asdfrc", "legacy_version_file = yes\n")
	t.Setenv("ASDF_GOLANG_VERSION", "1")
	gives("1", "22")

	fill(t, o.Workspace, "web/.nvmrc", "20")
	o.Checks = []string{"cd web && npm test"}
	if _, err := selected(t, home, o, "go"); !finding.Has(err, "tool-version-unknown") {
		t.Errorf("a check in a folder with another version: %v", err)
	}
	t.Setenv("ASDF_GOLANG_VERSION", "")
	fill(t, o.Workspace, ".tool-versions", "golang path:"+o.Workspace)
	if o.Checks = nil; !finding.Has(second(selected(t, home, o, "go")), "tool-version-unknown") {
		t.Error("a version that is a path was accepted")
	}
}

func second(_ string, err error) error { return err }

func TestAToolThatCannotWorkIsNamed(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, ".volta/bin/node", "")
	o.Path = home + "/.volta/bin"
	if _, err := selected(t, home, o, "node"); !strings.Contains(fmt.Sprint(err), "volta") {
		t.Error(err)
	}
	o.Checks = []string{"CI=1 poetry run pytest"}
	if err := CheckSupported(o, false); !finding.Has(err, "toolchain-unusable") || !strings.Contains(err.Error(), "poetry") {
		t.Error(err)
	}
	fill(t, o.Workspace, ".venv/pyvenv.cfg", "")
	o.Dependencies = []string{".venv"}
	check(t, CheckSupported(o, false))
}

func FuzzMiseCopiesHoldNoTemplate(f *testing.F) {
	f.Add("[tools]\nnode = ['1', {version = '{{exec()}}', postinstall = 'x'}]\n[hooks]\nenter = '{{'\n")
	f.Add("node {{exec()}}\nnode 1 # {{\n")
	f.Fuzz(func(t *testing.T, content string) {
		dir := t.TempDir()
		fill(t, dir, "installs/node/1/a", "", "mise.toml", content, ".tool-versions", content, ".nvmrc", content)
		for _, name := range []string{"mise.toml", ".tool-versions", ".nvmrc"} {
			m := miseCopier{installs: dir + "/installs"}
			if kept := string(m.reduce(dir + "/" + name)); strings.Contains(kept, "{{") || strings.Contains(kept, "{%") {
				t.Errorf("%s keeps %q", name, kept)
			}
		}
	})
}

func TestAFolderThatIsShownYieldsOnlyTheLinksThatLeaveIt(t *testing.T) {
	home, o := newUser(t)
	const bin = ".pyenv/versions/3/bin"
	fill(t, home, bin+"/pip", "", bin+"/python3", "", bin+"/python", "-> python3", bin+"/black", "", "tools/uv", "", bin+"/uv", "-> "+home+"/tools/uv")
	o.Path = home + "/" + bin
	v, err := SelectVersions(t.Context(), o, o.Workspace)
	check(t, err)
	same(t, "with nothing shown", slices.Collect(v.Programs(v.Path, func(string) bool { return false })), "pip", "python", "python3", "uv")
	same(t, "with the folder shown", slices.Collect(v.Programs(v.Path, func(folder string) bool { return folder == o.Path })), "uv")
}
