package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
)

const npmTimeout = 10 * time.Minute

var (
	packageName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(@[\w~-][\w.~-]*/)?[A-Za-z0-9][\w.~-]*$`) })
	exactVersion = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	})
)

// An install is one package being installed in a temporary folder.
type install struct {
	Options
	name, version string
	// npm is the program's path. dir holds the temporary project and everything else that npm
	// writes.
	npm, dir string
}

// A lockedPackage is an entry of package-lock.json.
type lockedPackage struct {
	Version, Resolved, Integrity     string
	Link, InBundle, HasInstallScript bool
	Bin                              map[string]string
}

func (o Options) npm(ctx context.Context, spec string) (*Fetched, error) {
	name, version, err := parsePackage(spec)
	if err != nil {
		return nil, err
	}
	npm, err := hosttool.Find("npm", o.Workspace)
	if err != nil {
		return nil, finding.Finding{Code: finding.NPMMissing, Problem: err.Error(), Next: "install Node.js 20 or later outside the workspace"}
	}
	return o.inTemporary(func(dir string) (*Fetched, error) {
		return install{Options: o, name: name, version: version, npm: npm, dir: dir}.fetch(ctx)
	})
}

func parsePackage(spec string) (name, version string, err error) {
	name = spec
	if at := strings.LastIndexByte(spec, '@'); at > 0 {
		name, version = spec[:at], spec[at+1:]
	}
	if !packageName().MatchString(name) {
		return "", "", invalid("that is not the name of an npm package", "write npm:NAME@VERSION or npm:@SCOPE/NAME@VERSION")
	}
	if !exactVersion().MatchString(version) {
		return "", "", finding.Finding{
			Code: finding.SourceFloating, Problem: ui.Word("npm:"+spec) + " does not name one exact version",
			Next: fmt.Sprintf("write npm:%s@VERSION, with a version that `npm view %s version` prints", name, ui.Word(name+"@"+cmp.Or(version, "latest"))),
		}
	}
	return name, version, nil
}

func (in install) project() string { return filepath.Join(in.dir, "project") }

func (in install) fetch(ctx context.Context) (*Fetched, error) {
	if err := os.Mkdir(in.project(), 0o700); err != nil {
		return nil, err
	}
	manifest := map[string]any{"name": "agentflow-mcp-server", "private": true, "dependencies": map[string]string{in.name: in.version}}
	if err := os.WriteFile(filepath.Join(in.project(), "package.json"), indented(manifest), 0o600); err != nil {
		return nil, err
	}
	// Resolve the dependencies first, so that a refused package is never unpacked.
	in.Progress("resolving " + in.name + "@" + in.version)
	packages, err := in.run(ctx, "--package-lock-only=true")
	if err != nil {
		return nil, err
	}
	in.Progress(fmt.Sprintf("downloading %d packages", len(packages)))
	// Check the packages again, since a package's own shrinkwrap file can add more during the
	// install.
	if packages, err = in.run(ctx, "--package-lock-only=false"); err != nil {
		return nil, err
	}
	server := packages["node_modules/"+in.name]
	if server.Version != in.version {
		return nil, in.failed(fmt.Sprintf("npm installed version %q", server.Version))
	}
	tree, err := in.assemble(server)
	if err != nil {
		return nil, err
	}
	fetched := &Fetched{Name: in.serverName(), Source: "npm:" + in.name, Revision: in.version + " " + server.Integrity, Tree: tree}
	for _, at := range slices.Sorted(maps.Keys(packages)) {
		if packages[at].HasInstallScript {
			fetched.Notes = append(fetched.Notes, at+" has an install script, which was not run")
		}
	}
	return fetched, nil
}

// run runs npm install with the user's registries and credentials, and returns the packages in the
// resulting lock file. It fails if a package does not come from a registry. Every setting that
// affects the result is passed as a flag, since flags override the user's configuration.
func (in install) run(ctx context.Context, mode string) (map[string]lockedPackage, error) {
	args := []string{
		"install", mode, "--prefix=" + in.project(), "--cache=" + in.dir + "/cache", "--logs-dir=" + in.dir + "/logs",
		"--ignore-scripts=true", "--bin-links=false", "--global=false", "--location=project", "--dry-run=false", "--save=true",
		"--package-lock=true", "--lockfile-version=3", "--format-package-lock=true", "--omit-lockfile-registry-resolved=true",
		"--install-strategy=hoisted", "--include=optional", "--include=peer", "--legacy-peer-deps=false",
		"--audit=false", "--fund=false", "--update-notifier=false", "--color=false", "--json=false", "--loglevel=error",
		// An older npm ignores the four --allow flags. The nonexistent --git still stops it from
		// using Git.
		"--allow-git=none", "--allow-remote=none", "--allow-file=none", "--allow-directory=none", "--git=" + in.dir + "/no-git",
	}
	env := append(os.Environ(), "PATH="+hosttool.Path(in.Workspace), "PWD="+in.project(), "TMPDIR="+in.dir)
	if _, err := (hosttool.Command{Path: in.npm, Args: args, Dir: in.project(), Env: env, Timeout: npmTimeout}).Output(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), in.explain(err))
	}
	data, err := os.ReadFile(filepath.Join(in.project(), "package-lock.json"))
	var lock struct{ Packages map[string]lockedPackage }
	if err == nil {
		err = json.Unmarshal(data, &lock)
	}
	if err != nil {
		return nil, in.failed("npm left no usable lock file: " + err.Error())
	}
	delete(lock.Packages, "")
	for _, at := range slices.Sorted(maps.Keys(lock.Packages)) {
		// With the flags above, only a package from outside a registry has a Resolved address.
		if p := lock.Packages[at]; p.Link || p.Resolved != "" || p.Integrity == "" && !p.InBundle {
			return nil, in.notFromRegistry(at)
		}
	}
	return lock.Packages, nil
}

// explain turns npm's error output into a finding. It removes credentials, and the path of the log,
// which is about to be deleted.
func (in install) explain(err error) error {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(err.Error(), "npm error", "")) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.Contains(line, in.dir+"/logs") {
			lines = append(lines, line)
		}
	}
	reason := regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(strings.Join(lines[:min(len(lines), 6)], "; "), "://")
	if strings.Contains(reason, "EALLOW") || strings.Contains(reason, in.dir+"/no-git") {
		return in.notFromRegistry(reason)
	}
	return in.failed(reason)
}

func (in install) failed(reason string) error {
	return finding.Finding{
		Code: finding.SourceUnreachable, Problem: fmt.Sprintf("cannot install %s@%s: %s", in.name, in.version, reason),
		Next: "check the name, the version, and the registry that `npm config get registry` prints outside the project",
	}
}

func (in install) notFromRegistry(what string) error {
	return finding.Finding{
		Code:    finding.SourceFloating,
		Problem: fmt.Sprintf("%s needs a package that comes from Git, a URL or a path, and not from a registry: %s", in.name, what),
		Next:    "choose another version, or install it in a folder yourself and add that folder",
	}
}
