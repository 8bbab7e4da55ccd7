package seatbelt

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/view"
)

// Seatbelt's strings end at about 1,020 bytes. These limits leave room for
// the prefixes and the expression that are derived from a path.
const (
	maxPathBytes = 900
	maxDepth     = 100
	maxNameBytes = 128
)

const (
	dataVolume = "/System/Volumes/Data"
	// rootLinks are symbolic links into /private.
	rootLinks = "/etc /tmp /var"
	// firmlinks are the folders of the data volume that also appear at the
	// root, as /usr/share/firmlinks lists them.
	firmlinks = `/AppleInternal /Applications /Library /Users /Volumes /cores /opt /private
		/System/Library/Assets /System/Library/AssetsV2 /System/Library/Caches
		/System/Library/CoreServices/CoreTypes.bundle/Contents/Library
		/System/Library/PreinstalledAssets /System/Library/PreinstalledAssetsV2
		/System/Library/Speech /usr/libexec/cups /usr/local /usr/share/snmp`
)

// Canonical returns the clean path p as macOS reports it to Seatbelt. A rule with any other
// spelling matches nothing, so a deny would fail open.
func Canonical(p string) string {
	switch {
	case withinAny(rootLinks, p):
		return "/private" + p
	case withinAny(dataVolume, p) && withinAny(firmlinks, p[len(dataVolume):]):
		return p[len(dataVolume):]
	}
	return p
}

// withinAny reports whether p is at or beneath one of the space-separated
// dirs. It ignores case, as the system volume does.
func withinAny(dirs, p string) bool {
	for dir := range strings.FieldsSeq(dirs) {
		if n := len(dir); len(p) >= n && strings.EqualFold(p[:n], dir) && (len(p) == n || p[n] == '/') {
			return true
		}
	}
	return false
}

// canonicalConfig returns c with canonical paths. Its error lists every problem with c.
func canonicalConfig(c Config) (Config, error) {
	v, problems := canonicalView(c.View)
	out := c
	canonical := func(paths []string) (all []string) {
		for _, p := range paths {
			problems, all = append(problems, checkPath(p)...), append(all, Canonical(p))
		}
		return all
	}
	out.View, out.Sockets, out.Listed = v, canonical(c.Sockets), canonical(c.Listed)
	out.Start, out.Names = Canonical(c.Start), nil
	for _, n := range c.Names {
		shown := make([]string, len(n.Shown))
		for i, p := range n.Shown {
			shown[i] = Canonical(p)
		}
		out.Names = append(out.Names, Names{Root: canonical([]string{n.Root})[0], Writable: canonical(n.Writable), Patterns: n.Patterns, Shown: shown})
	}
	out.Ports = slices.Compact(slices.Sorted(slices.Values(c.Ports)))
	out.Preferences = slices.Compact(slices.Sorted(slices.Values(c.Preferences)))
	for _, port := range out.Ports {
		if port < 1 || port > 65535 {
			problems = append(problems, badConfig(fmt.Sprintf("%d is not a TCP port", port)))
		}
	}
	if c.Tag != "" {
		problems = append(problems, checkName("run id", c.Tag)...)
	}
	for _, domain := range out.Preferences {
		problems = append(problems, checkName("preference domain", domain)...)
	}
	return out, problems.Err()
}

// checkName refuses a name that is not safe to write into a profile's text.
func checkName(what, name string) finding.List {
	if name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, notInName) {
		return nil
	}
	return finding.List{badConfig(fmt.Sprintf(
		"the %s %.40q is not made of 1 to %d letters, digits, dots, dashes and underscores", what, name, maxNameBytes))}
}

func notInName(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
}

func badConfig(problem string) finding.Finding {
	return finding.Finding{Code: finding.SeatbeltConfigInvalid, Problem: problem, Next: "report this as a fault in agentflow"}
}

func canonicalView(v view.View) (view.View, finding.List) {
	var (
		entries  []view.Entry
		problems finding.List
		seen     = map[string]view.Entry{}
	)
	for _, given := range v {
		if bad := checkPath(given.Path); bad != nil {
			problems = append(problems, bad...)
			continue
		}
		e := canonicalEntry(given)
		if e.Access != view.Hidden && withinAny("/dev", e.Path) {
			problems = append(problems, finding.Finding{
				Code:    finding.SeatbeltDeviceGrant,
				Problem: fmt.Sprintf("%q is under /dev, where the macOS sandbox allows a fixed set of devices", e.Path),
				Next:    "remove that path from the grants",
			})
		}
		if other, ok := seen[e.Path]; ok && other.Access != given.Access {
			problems = append(problems, finding.Finding{
				Code:    finding.SeatbeltPathConflict,
				Problem: fmt.Sprintf("%q and %q are one place on macOS, and are given different access", other.Path, given.Path),
				Next:    "keep one of the two",
			})
		}
		seen[e.Path] = given
		entries = append(entries, e)
	}
	return view.New(entries), problems
}

// canonicalEntry reduces an entry to the cases that Seatbelt can tell apart.
func canonicalEntry(e view.Entry) view.Entry {
	if e.Kind != view.Link || depth(e.Path) > 1 {
		e.Path = Canonical(e.Path)
	}
	if e.Source != "" && e.Kind == view.Missing {
		e.Kind = view.Folder
	}
	switch {
	case e.Access.Writable() && e.Kind == view.Link:
		e.Access = view.Read
	case e.Access.Writable():
		e.Access = view.Write
	case e.Access != view.Read:
		e.Access = view.Hidden
	}
	return e
}

func checkPath(p string) finding.List {
	refuse := func(code, why, next string) finding.List {
		return finding.List{{Code: code, Problem: fmt.Sprintf("the macOS sandbox cannot name %.200q: %s", p, why), Next: next}}
	}
	switch {
	case len(p) > maxPathBytes || depth(p) > maxDepth:
		return refuse(finding.SeatbeltPathTooLong,
			fmt.Sprintf("it has more than %d bytes or %d components", maxPathBytes, maxDepth), "move it to a shorter path")
	case !utf8.ValidString(p):
		return refuse(finding.SeatbeltPathInvalid, "it is not valid UTF-8", "rename it")
	case strings.ContainsFunc(p, unicode.IsControl):
		return refuse(finding.SeatbeltPathInvalid, "it holds a control character", "rename it")
	case !path.IsAbs(p) || path.Clean(p) != p:
		return refuse(finding.SeatbeltPathInvalid, "it is not a clean absolute path",
			"give it from the root, without dot segments or extra slashes")
	}
	return nil
}

// depth counts the components of a clean absolute path.
func depth(p string) int {
	return strings.Count(strings.TrimSuffix(p, "/"), "/")
}
