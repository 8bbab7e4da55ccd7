package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// asdf is the version manager of that name, whose folder is root.
type asdf struct {
	host host
	root string
}

// choose selects a version for each plugin.
func (a asdf) choose(ctx context.Context, dir string) (c choice) {
	legacy := a.host.userSettings(cmp.Or(os.Getenv("ASDF_CONFIG_FILE"), inHome(".asdfrc")))["legacy_version_file"] == "yes"
	for _, installs := range entries(a.root+"/installs", "*") {
		tool := filepath.Base(installs)
		scripts := a.root + "/plugins/" + tool + "/bin/"
		var legacyFiles []string
		if legacy {
			legacyFiles = a.askPlugin(ctx, scripts+"list-legacy-filenames")
		}
		wanted, source := asdfVersions(tool, dir, legacyFiles)
		for _, version := range wanted {
			if version == "system" {
				break
			}
			installed := filepath.Join(installs, strings.Replace(version, "ref:", "ref-", 1))
			if filepath.Dir(installed) != installs || len(a.host.shown(installed)) == 0 {
				c.doubt = versionUnknown(fmt.Sprintf("%s names a version of %s that asdf has not installed", source, tool),
					"run `asdf install` in the project, or name a version that `asdf list` shows")
				continue
			}
			bins := a.askPlugin(ctx, scripts+"list-bin-paths", "ASDF_INSTALL_TYPE=version", "ASDF_INSTALL_VERSION="+version, "ASDF_INSTALL_PATH="+installed)
			if len(bins) == 0 {
				bins = []string{"bin"}
			}
			for _, bin := range bins {
				c.bins = append(c.bins, a.host.shown(filepath.Join(installed, bin))...)
			}
		}
	}
	return c
}

// asdfVersions returns the versions that are set for a tool in dir, and where they are set.
func asdfVersions(tool, dir string, legacyFiles []string) (versions []string, source string) {
	source = "ASDF_" + strings.ReplaceAll(strings.ToUpper(tool), "-", "_") + "_VERSION"
	if versions = strings.Fields(os.Getenv(source)); len(versions) > 0 {
		return versions, source
	}
	name := cmp.Or(os.Getenv("ASDF_TOOL_VERSIONS_FILENAME"), os.Getenv("ASDF_DEFAULT_TOOL_VERSIONS_FILENAME"), ".tool-versions")
	for _, above := range append(upFrom(dir), inHome(".")) {
		source = filepath.Join(above, name)
		for _, words := range versionLines(source) {
			if words[0] == tool {
				return words[1:], source
			}
		}
		// The plugin's own parser would be a program that obeys a worker's file.
		for _, legacy := range legacyFiles {
			source = filepath.Join(above, legacy)
			if lines := versionLines(source); len(lines) > 0 {
				return []string{strings.TrimPrefix(strings.Join(lines[0], " "), "v")}, source
			}
		}
	}
	return nil, ""
}

// askPlugin returns the words that a script of one of the operator's plugins prints, or none if there is no such script.
func (a asdf) askPlugin(ctx context.Context, script string, env ...string) []string {
	if !fsutil.Exists(script) {
		return nil
	}
	if _, err := hosttool.At(script, a.host.workspace); err != nil {
		return nil
	}
	out, _ := a.host.run(ctx, "/", env, script) // asdf also takes whatever it prints.
	return strings.Fields(string(out))
}
