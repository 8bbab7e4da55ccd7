package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is the version number. The linker sets it in a release build.
var release string

// A build describes how this program was built. Go records the commit only when it builds in a Git
// checkout.
type build struct {
	Version  int    `json:"version"`
	Release  string `json:"release"`
	Commit   string `json:"commit"`
	Date     string `json:"date"` // The commit's date, so that builds are reproducible.
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func addVersion(a *app, root *cobra.Command) {
	asked := root.Flags().Bool("version", false, "print the release, and the commit that it was built from")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*asked {
			return cmd.Help()
		}
		b := thisBuild()
		return a.print(b, func(w io.Writer) { fmt.Fprintln(w, b) })
	}
}

func thisBuild() build {
	info, _ := debug.ReadBuildInfo()
	return describeBuild(release, cmp.Or(info, new(debug.BuildInfo)))
}

func describeBuild(release string, info *debug.BuildInfo) build {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	// From a clone, Go derives a version from the nearest tag, or else says "(devel)".
	derived := strings.Trim(strings.TrimPrefix(info.Main.Version, "v"), "()")
	return build{
		Version: 1, Release: cmp.Or(release, derived, "devel"),
		Commit: settings["vcs.revision"], Date: settings["vcs.time"], Modified: settings["vcs.modified"] == "true",
		Go: info.GoVersion, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func (b build) String() string {
	source := "commit unknown"
	if b.Commit != "" {
		source = fmt.Sprintf("commit %.12s of %s", b.Commit, b.Date)
	}
	if b.Modified {
		source += ", modified"
	}
	return fmt.Sprintf("agentflow %s (%s, %s, %s)", b.Release, source, b.Go, b.Platform)
}
