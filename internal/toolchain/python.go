package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/platform"
)

// pipSources prints pip's indexes, a line each. The default index keeps its
// files on a second host, which only pip's own code knows.
const pipSources = `
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
indexes = [options.index_url] + options.extra_index_urls
for index in indexes:
    print("index", index)
if PyPI.simple_url.rstrip("/") in [index.rstrip("/") for index in indexes]:
    print("files", "https://" + PyPI.file_storage_domain)
`

func (o Options) python(ctx context.Context) (Setup, error) {
	p := o.project()
	s := Setup{Borrow: o.venvs(), warmup: o.pythonWarmup}
	for _, venv := range s.Borrow {
		s.Read = append(s.Read, o.interpreter(venv)...)
		for _, file := range SettingsWithTokens(p.abs(venv)) {
			s.Hide = append(s.Hide, venv+"/"+filepath.Base(file))
		}
	}
	// Installing a package writes its version into an ignored file, without which it cannot be imported.
	s.Lend = func(string) map[string]string {
		return p.contents(p.glob("*/_version.py", "src/*/_version.py")...)
	}
	env := []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "UV_PYTHON_DOWNLOADS=never"}
	venv := mainVenv(s.Borrow)
	if shared := o.sharedVenv(); venv == "" && shared != "" {
		venv, s.Read = shared, append(s.Read, o.interpreter(shared)...)
	}
	if venv != "" {
		s.Path = []string{p.abs(venv + "/bin")}
		env = append(env, "VIRTUAL_ENV="+p.abs(venv), "UV_PROJECT_ENVIRONMENT="+p.abs(venv))
		s.Redirect = func(root, dir string) ([]string, error) {
			return p.redirectImports(p.abs(venv), root, dir)
		}
	} else {
		s.Programs = []string{"python3"}
	}
	// Otherwise the checks could test a released copy of the project that is installed, and not the work.
	if len(p.glob("src/*/__init__.py")) > 0 && (venv == "" || !p.isEditable(p.abs(venv))) {
		env = append(env, "PYTHONPATH=src")
	}
	if p.has("uv.lock") {
		s.Programs = append(s.Programs, o.host().installed("uv")...)
	}
	if o.Downloads {
		sources, err := o.host().pythonSources(ctx, &s)
		if err != nil {
			return s, hostsUnknown("python", err, "make `python3 -m pip config list` work, with an http or https index")
		}
		env = append(env, sources...)
	} else {
		env = append(env, "PIP_NO_INDEX=1", "UV_OFFLINE=1", "UV_NO_SYNC=1")
	}
	shared := func(cache string) []string {
		return append(slices.Clip(env), "PIP_CACHE_DIR="+cache+"/python/pip", "UV_CACHE_DIR="+cache+"/python/uv")
	}
	s.Env = func(d Dirs) []string {
		dir := d.Cache + "/python"
		return append(shared(d.Cache),
			"PYTHONPYCACHEPREFIX="+dir+"/bytecode", "MYPY_CACHE_DIR="+dir+"/mypy", "RUFF_CACHE_DIR="+dir+"/ruff", "COVERAGE_FILE="+dir+"/coverage",
			"PYTEST_ADDOPTS=-o 'cache_dir="+strings.ReplaceAll(dir, "'", `'\''`)+"/pytest'")
	}
	s.CheckEnv = func(d Dirs) []string {
		return append(shared(d.Cache), "PYTHONPYCACHEPREFIX="+freshBytecode(), "MYPY_CACHE_DIR="+os.DevNull, "RUFF_NO_CACHE=true")
	}
	return s, nil
}

// freshBytecode returns a place that holds no bytecode. Python trusts bytecode
// whose source has the same size and the same time, to the second.
func freshBytecode() string {
	if platform.OS == "linux" {
		return "/tmp/.bytecode" // Private to each sandbox.
	}
	return os.DevNull
}

// mainVenv returns the virtual environment at the top, or else the only one.
func mainVenv(all []string) string {
	for _, name := range []string{".venv", "venv"} {
		if slices.Contains(all, name) {
			return name
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return ""
}

func (h host) pythonSources(ctx context.Context, s *Setup) ([]string, error) {
	out, err := h.ask(ctx, []string{"PYTHONPATH=", "PYTHONDONTWRITEBYTECODE=1"}, "python3", "-c", pipSources)
	if err != nil {
		return nil, err
	}
	var indexes []string
	for line := range strings.SplitSeq(strings.TrimSpace(string(out)), "\n") {
		kind, address, _ := strings.Cut(line, " ")
		if address, err = s.allow(address); err != nil {
			return nil, err
		}
		if kind == "index" {
			indexes = append(indexes, address)
		}
	}
	var env []string
	if len(indexes) > 0 {
		env = []string{"PIP_INDEX_URL=" + indexes[0], "UV_DEFAULT_INDEX=" + indexes[0]}
	}
	if len(indexes) > 1 {
		env = append(env, "PIP_EXTRA_INDEX_URL="+strings.Join(indexes[1:], " "))
	}
	return env, nil
}

// pythonTest returns the command that runs the tests. It picks unittest only if every test file
// uses unittest, because unittest skips pytest's plain functions and still exits 0.
func (p project) pythonTest() string {
	const pytest = "python3 -m pytest"
	mentions := func(rel string) bool { return strings.Contains(text(p.abs(rel)), "pytest") }
	if slices.ContainsFunc([]string{"pytest.ini", "conftest.py", "tests/conftest.py"}, p.has) ||
		len(p.glob("test*/*/test*.py", "test*/*_test.py")) > 0 ||
		slices.ContainsFunc(p.glob("pyproject.toml", "setup.cfg", "tox.ini", "requirements*.txt", "Pipfile"), mentions) {
		return pytest
	}
	if strings.Contains(text(p.abs("manage.py")), "django") {
		return "python3 manage.py test"
	}
	files := p.glob("test*.py", "tests/test*.py", "test/test*.py")
	if len(files) == 0 {
		if len(p.glob("*/tests/test*.py", "src/*/tests/test*.py", "*/test_*.py", "*_test.py", "*/*_test.py")) > 0 {
			return pytest
		}
		return ""
	}
	dir := filepath.Dir(files[0])
	if slices.ContainsFunc(files, func(rel string) bool {
		return filepath.Dir(rel) != dir || !strings.Contains(text(p.abs(rel)), "TestCase")
	}) {
		return pytest
	}
	if dir != "." && p.has(dir+"/__init__.py") {
		dir += " -t ." // The tests are a package, and may import from it.
	}
	return "python3 -m unittest discover -s " + dir
}
