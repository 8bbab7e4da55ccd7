package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/paths"
)

// A programSearch finds the installations of programs, by looking for them as the worker would.
type programSearch struct {
	workspace string
	// dir and path are the worker's working folder and PATH.
	dir, path string
	// typed is set if the first program comes from the command line.
	typed bool
	// agentFile is the agent's CLI, whose adapter lists its installation.
	agentFile string
	finder    installationFinder
}

func (w worker) search(project job.Project, env []string, home string) programSearch {
	return programSearch{
		workspace: project.Workspace, dir: filepath.Join(project.Workspace, w.start), path: program.PathIn(env),
		typed: w.byOperator, agentFile: w.agentFile, finder: installationFinder{home, map[string]installation{}},
	}
}

// installations are what the programs and their interpreters need to read.
type installations struct {
	shown []paths.Resolved
	// private are the settings and other projects' packages among the shown paths.
	private []string
	// personal are the shown paths in HOME that belong to no known toolchain. The hide rules apply there.
	personal []paths.Resolved
	// requested are the programs that the repository chose, outside the workspace, the
	// system folders and the known toolchains.
	requested []requestedProgram
}

// A requestedProgram may be shown only with the operator's consent.
type requestedProgram struct {
	// file is a real path.
	file string
	// forTyped is set if only the command on the command line leads to file. `agentflow trust`
	// does not see that command.
	forTyped bool
}

// installations follows each program and its interpreters. The repository chooses the manifest's
// programs, and whatever a script or a link in the workspace leads to. The operator chooses the
// command line, the agent, and whatever a file outside the workspace names.
func (s programSearch) installations(programs []string, system System) (all installations) {
	inWorkspace := func(p string) bool { return fsutil.Within(s.workspace, p) }
	for i, first := range programs {
		// byOperator[depth] says whether the operator chose the program at that depth.
		// Depth 0 is the program, depth 1 its interpreter, and so on.
		byOperator := []bool{i == 0 && (s.typed || s.agentFile != "")}
		// A program that cannot be run is reported later, from inside the sandbox.
		_ = program.Walk(first, s.dir, s.path, func(name, file string, depth int) {
			r := paths.Resolve("/", file)
			linkedByProject := slices.ContainsFunc(r.Links, inWorkspace)
			chosen := byOperator[depth] && !linkedByProject
			byOperator, all.shown = append(byOperator[:depth+1], !inWorkspace(r.Real)), append(all.shown, r)
			if inWorkspace(r.Real) || name == s.agentFile {
				return
			}
			onPath := !linkedByProject && !strings.Contains(name, "/")
			brought, known := s.bring(r, system, chosen || onPath)
			all.shown, all.private = append(all.shown, brought.shown...), append(all.private, brought.private...)
			for _, part := range brought.shown {
				if !known && fsutil.Within(system.Home, part.Real) {
					all.personal = append(all.personal, part)
				}
			}
			if !chosen && !known && !isAgentflow(r) {
				all.requested = append(all.requested, requestedProgram{r.Real, i == 0 && s.typed})
			}
		})
	}
	return all
}

// bring returns what the program r needs besides its own file, and whether r belongs to the
// system or a known toolchain. A program brings the prefix around it only if the operator's PATH
// or files lead to it. A path that the repository names could be in another project's bin.
func (s programSearch) bring(r paths.Resolved, system System, byOperator bool) (in installation, known bool) {
	byOperator = byOperator || s.isToolchainOnPath(r)
	switch {
	case system.Shows(r.Real):
		known = true
		if prefix := filepath.Dir(filepath.Dir(r.Real)); toolchain.KnownProgram(filepath.Base(r.Typed)) {
			in.private = toolchain.SettingsWithTokens(prefix)
		}
	case byOperator:
		in = s.finder.of(r.Real)
		// A lone script with a toolchain's name is the user's own wrapper, which may hold a token.
		installed := slices.ContainsFunc(in.shown, func(part paths.Resolved) bool { return fsutil.Within(part.Real, r.Real) })
		known = toolchain.KnownProgram(filepath.Base(r.Typed)) && (installed || program.IsBinary(r.Real))
	default:
		in.shown = pythonLibrary(r.Real)
		known = len(in.shown) > 0
		if known {
			in.private = privateIn(filepath.Dir(filepath.Dir(r.Real)))
		}
		in.shown = append(in.shown, nodePackages(r.Real)...)
	}
	// If an environment's path has a space, its scripts start Python through sh, not by their #! line.
	if bin := filepath.Dir(r.Real); byOperator && fsutil.Exists(filepath.Dir(bin)+"/pyvenv.cfg") {
		if python := paths.Resolve(bin, "python"); python.Info != nil && filepath.Dir(python.Real) != bin {
			in.shown = append(in.shown, python)
			if !system.Shows(python.Real) {
				base := s.finder.of(python.Real)
				in.shown, in.private = append(in.shown, base.shown...), append(in.private, base.private...)
			}
		}
	}
	// A virtual environment's python is a link, and its packages lie beside that link.
	for _, link := range r.Links {
		if byOperator && !fsutil.Within(s.workspace, link) && fsutil.Exists(filepath.Dir(filepath.Dir(link))+"/pyvenv.cfg") {
			in.shown = append(in.shown, s.finder.of(link).shown...)
		}
	}
	return in, known
}

// isAgentflow reports whether r is the running program, which every worker can read.
func isAgentflow(r paths.Resolved) bool {
	self, err := os.Executable()
	return err == nil && paths.Resolve("/", self).Real == r.Real
}

// isToolchainOnPath reports whether r names, by its path, the known toolchain that PATH has too.
func (s programSearch) isToolchainOnPath(r paths.Resolved) bool {
	name := filepath.Base(r.Typed)
	if !toolchain.KnownProgram(name) {
		return false
	}
	file, err := program.Find(name, s.dir, s.path)
	return err == nil && filepath.Clean(file) == r.Typed &&
		!slices.ContainsFunc(r.Links, func(link string) bool { return fsutil.Within(s.workspace, link) })
}
