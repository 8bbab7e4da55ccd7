package assets

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"agentflow/internal/finding"
	"agentflow/internal/strictyaml"
)

const (
	maxBytes   = 64 << 20
	maxEntries = 10_000
	maxDepth   = 32
)

// The kinds of entry, as the digest spells them.
const (
	kindFile = "file"
	kindExec = "exec"
	kindLink = "link"
)

// An entry is a file or a link.
type entry struct {
	// name and target are in Unicode's composed form, since macOS and Git turn
	// one form into the other. onDisk is the name as this disk spells it.
	name, onDisk, target string
	kind                 string
	size                 int64
}

// A tree is a folder that has been listed, and found fit to hash.
type tree struct {
	dir     string
	root    *os.Root
	entries []entry
	// extras is set if the folder holds anything that the digest leaves out.
	extras bool

	count int
	bytes int64
	flaws finding.List
}

// openTree reads no content, so a folder past a limit is refused quickly.
func openTree(dir string) (*tree, error) {
	t := &tree{dir: dir}
	var err error
	if t.root, err = openFolder(dir); err != nil {
		return nil, t.unreadable(".", err)
	}
	if err := t.list(".", 1); err != nil {
		t.flaws = append(t.flaws, finding.From(err)...)
	}
	if err := t.flaws.Err(); err != nil {
		_ = t.root.Close()
		return nil, err
	}
	slices.SortFunc(t.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return t, nil
}

// openFolder is os.OpenRoot with a trailing slash, without which it would wait
// for ever on a named pipe.
func openFolder(dir string) (*os.Root, error) {
	if dir != "" {
		dir += "/"
	}
	return os.OpenRoot(dir)
}

// readNames returns up to most of the names in a folder, sorted.
func readNames(root *os.Root, folder string, most int) ([]string, error) {
	f, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(most)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.Sort(names)
	return names, err
}

func (t *tree) list(folder string, depth int) error {
	names, err := readNames(t.root, folder, maxEntries+1)
	if err != nil {
		return t.unreadable(folder, err)
	}
	switch t.count += len(names); {
	case t.count > maxEntries:
		return t.tooLarge("holds more than the limit of 10,000 files, links and folders")
	case len(names) == 0:
		t.extras = t.extras || folder != "."
	case depth > maxDepth:
		return t.tooLarge("is deeper than the limit of 32 levels")
	}
	seen := make(map[string]string, len(names))
	for _, name := range names {
		if name == ".DS_Store" || name == "__pycache__" {
			t.extras = true
			continue
		}
		rel, key := path.Join(folder, name), collisionKey(name)
		if !portable(name) {
			t.flaw(rel, "the name holds a control character or is not UTF-8", "rename it")
		} else if other, ok := seen[key]; ok {
			t.flaw(rel, "a disk that ignores case and accents' encoding cannot tell this name from "+strictyaml.Quote(other), "rename one of the two")
		}
		seen[key] = name
		if err := t.add(rel, depth); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) add(rel string, depth int) error {
	info, err := t.root.Lstat(rel)
	if err != nil {
		return t.unreadable(rel, err)
	}
	e := entry{name: norm.NFC.String(rel), onDisk: rel, kind: kindFile}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return t.list(rel, depth+1)
	case fs.ModeSymlink:
		target, err := t.root.Readlink(rel)
		if err != nil {
			return t.unreadable(rel, err)
		}
		if !portable(target) || !staysInside(target, depth-1) {
			t.flaw(rel, "the link to "+strictyaml.Quote(target)+" may lead out of the asset's folder",
				"replace it with a copy, or with a plain relative link that has .. only at its start and stays inside")
		}
		e.kind, e.target = kindLink, norm.NFC.String(target)
	case 0:
		if e.size = info.Size(); e.size > maxBytes-t.bytes {
			return t.tooLarge("holds more than the limit of 64 MiB")
		}
		t.bytes += e.size
		if info.Mode()&0o100 != 0 {
			e.kind = kindExec
		}
	default:
		t.flaw(rel, "an asset cannot hold a pipe, socket or device", "remove it")
	}
	t.entries = append(t.entries, e)
	return nil
}

func portable(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// collisionKey errs towards calling two names the same.
func collisionKey(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.ToUpper(norm.NFKC.String(name))), "ß", "ss")
}

// staysInside judges a link that lies the given number of folders down. A ..
// after a name is refused, because that name may itself be a link. What is left
// climbs only through real folders and then descends, so if every link passes,
// no chain of them can leave.
func staysInside(target string, folders int) bool {
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			if folders--; folders < 0 {
				return false
			}
		default:
			folders = 0
		}
	}
	return !path.IsAbs(target)
}

func (t *tree) finding(code, rel, problem, next string) finding.Finding {
	return finding.Finding{Code: code, Problem: problem, Next: next, Path: filepath.Join(t.dir, rel)}
}

func (t *tree) flaw(rel, problem, next string) {
	t.flaws = append(t.flaws, t.finding("asset-invalid", rel, problem, next))
}

func (t *tree) tooLarge(problem string) error {
	return t.finding("asset-too-large", ".", "the asset "+problem, "move dependencies and data out of its folder")
}

func (t *tree) unreadable(rel string, err error) error {
	if rel == "." && errors.Is(err, fs.ErrNotExist) {
		return t.finding("asset-missing", rel, "the asset's folder does not exist", "restore it, or correct the path")
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return t.finding("asset-unreadable", rel, "cannot read the asset: "+err.Error(), "make it a folder whose every file you can read")
}
