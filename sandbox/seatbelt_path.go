package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/view"
)

// wrappersName is a subfolder of the shared folder. It comes just before /usr/bin on PATH.
const wrappersName = "wrappers"

// mktempWrapper is a script that makes macOS's mktemp use TMPDIR. With -t or no template, mktemp
// uses the user's real temporary folder, unless -p names another. The script adds no -p to a plain
// template, because that would move the file. A caller's own -p comes later, and so wins.
const mktempWrapper = `#!/bin/sh
template=
for word do
	case $word in
	--*) ;;
	-*t*) template= && break ;;
	-*) ;;
	*) template=given ;;
	esac
done
[ -n "$template" ] || set -- -p "${TMPDIR:-/tmp}" "$@"
exec /usr/bin/mktemp "$@"
`

func writeWrappers(share string) error {
	dir := filepath.Join(share, wrappersName)
	return errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(dir+"/mktemp", []byte(mktempWrapper), 0o500))
}

// searchable returns the folders of a PATH that can be searched under the view v,
// whose file rules are files.
//
// Seatbelt answers EPERM for what it hides, and Node gives up its search at the
// first EPERM. A hidden folder stays if it holds a program that is granted singly.
func searchable(path []string, v view.View, files seatbelt.Files, share string) (kept []string) {
	for _, dir := range path {
		if !filepath.IsAbs(dir) {
			kept = append(kept, dir)
			continue
		}
		resolved, links, err := fsutil.Resolve(dir)
		holdsGrant := func(e view.Entry) bool {
			return e.Access != view.Hidden && e.Kind != view.Folder && filepath.Dir(e.Path) == resolved
		}
		if err != nil || !files.Reads(resolved) && !slices.ContainsFunc(v, holdsGrant) {
			continue
		}
		if slices.ContainsFunc(links, func(link string) bool { return !files.Follows(link) }) {
			dir = resolved
		}
		if resolved == "/usr/bin" {
			kept = append(kept, filepath.Join(share, wrappersName))
		}
		kept = append(kept, dir)
	}
	return kept
}
