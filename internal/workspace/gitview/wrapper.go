package gitview

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// wrapperScript stands in for git where a view cannot be mounted over the real Git folder. It gives
// git the view of the nearest checkout at or above the working folder. Any other repository, such as
// one that a test has made, is left to git. A checkout is matched by the end of its path, because a
// sandbox may show a clone of it beneath another folder.
const wrapperScript = `#!/bin/sh
set -f
# The next git may be a wrapper too, and must not find this one again.
others= IFS=:
for folder in $PATH; do
	[ "$folder" = @BIN@ ] || others=$others:$folder
done
PATH=${others#:}
unset IFS

find_view() {
	[ -z "${GIT_DIR-}" ] || return
	while [ $# -gt 0 ]; do
		case $1 in
		-C) [ $# -gt 1 ] && { [ -z "$2" ] || CDPATH= cd -P -- "$2" 2>/dev/null; } && shift || return ;;
		-c | --namespace | --config-env) [ $# -gt 1 ] && shift ;;
		--git-dir* | --work-tree* | --bare | init | clone) return ;;
		-*) ;;
		*) break ;;
		esac
		shift
	done
	cd -P . 2>/dev/null || return
	top=$PWD
	while [ -n "$top" ]; do
		case $top in
@CASES@		esac
		[ ! -e "$top/.git" ] || return
		top=${top%/*}
	done
}
found=$(find_view "$@")
case $found in
'') exec git "$@" ;;
*//*) exec git --git-dir="${found%%//*}" --work-tree="/${found#*//}" "$@" ;;
*) exec git --git-dir="$found" "$@" ;;
esac
`

// A Route tells the wrapper which view belongs to a checkout, or to a bare repository.
type Route struct {
	Top, GitDir string
	Bare        bool
}

// WriteWrapper makes the folder bin with a program called git, and returns the variables that put it
// before the folders of path. The sandbox must be able to read bin.
func WriteWrapper(bin, path string, routes []Route) (env []string, err error) {
	var cases strings.Builder
	for _, r := range slices.SortedFunc(slices.Values(routes), func(a, b Route) int { return len(b.Top) - len(a.Top) }) {
		answer := shellWord(r.GitDir)
		if !r.Bare {
			answer += `/"$top"`
		}
		cases.WriteString("\t\t*" + shellWord(r.Top) + ") printf %s " + answer + "; return ;;\n")
	}
	script := strings.NewReplacer("@BIN@", shellWord(bin), "@CASES@", cases.String()).Replace(wrapperScript)
	// A login shell on macOS moves the system's folders to the front of PATH. Agents use such shells.
	startup := `if [ -z "${BASH-}" ] || shopt -q login_shell; then PATH=` + shellWord(bin) + ":$PATH; fi\n"
	startupFile := filepath.Join(bin, ".zlogin")
	err = errors.Join(os.MkdirAll(bin, 0o700), os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o500), os.WriteFile(startupFile, []byte(startup), 0o400))
	return []string{"PATH=" + bin + ":" + path, "ZDOTDIR=" + bin, "BASH_ENV=" + startupFile}, err
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
