package filetree

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

// The limits of one asset. Entries are files, links and folders.
const (
	MaxBytes   = 64 << 20
	MaxEntries = 10_000
	MaxDepth   = 32

	// maxPath is macOS's limit on a path. maxName is nearly every file system's limit on a name.
	maxPath = 1024
	maxName = 255
)

// A Builder makes a Tree from untrusted entries, which may come in any order. Do not use a Builder
// again after an error.
type Builder struct {
	// Origin is the folder or address that findings name.
	Origin string

	tree  Tree
	seen  map[string]reservation
	bytes int64
}

// A reservation records that a name is in use, so that names which differ only in case are caught.
type reservation struct {
	name   string
	folder bool
}

// Ignored reports whether a path is, or is inside, a generated file such as .DS_Store or
// __pycache__. Such files are not part of an asset.
func Ignored(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == ".DS_Store" || part == "__pycache__" {
			return true
		}
	}
	return false
}

// Add checks an entry's name and size, and then reads its content from r. A link's content is its
// target.
func (b *Builder) Add(name string, kind Kind, size int64, r io.Reader) error {
	if !fs.ValidPath(name) && utf8.ValidString(name) || name == "." {
		return b.invalid(".", "the path "+strictyaml.Quote(name)+" is not a clean relative path inside the asset", "ask its publisher for a corrected copy")
	}
	if Ignored(name) {
		b.tree.Extras = true
		return nil
	}
	if err := b.reserve(name, false); err != nil {
		return err
	}
	if size < 0 || size > MaxBytes-b.bytes {
		return b.tooLarge("holds more than the limit of 64 MiB")
	}
	b.bytes += size
	data := b.tree.room(size)
	if _, err := io.ReadFull(r, data); err != nil {
		return b.unreadable(name, err)
	}
	if kind == Link {
		target := string(data)
		if !Portable(target) || len(target) > maxPath || !staysInside(target, strings.Count(name, "/")) {
			return b.invalid(name, "the link to "+strictyaml.Quote(target)+" may lead out of the asset's folder",
				"replace it with a copy, or with a plain relative link that has .. only at its start and stays inside")
		}
		data = norm.NFC.Bytes(data)
	}
	b.tree.Files = append(b.tree.Files, File{Path: Composed(name), Kind: kind, Data: data})
	return nil
}

// Tree returns what was added.
func (b *Builder) Tree() (*Tree, error) {
	tree := b.tree
	slices.SortFunc(tree.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return &tree, nil
}

// reserve checks name and marks it as used, along with the folders above it.
func (b *Builder) reserve(name string, folder bool) error {
	switch base := path.Base(name); {
	case strings.Count(name, "/") >= MaxDepth:
		return b.tooLarge("is deeper than the limit of 32 levels")
	case len(name) > maxPath || len(base) > maxName:
		return b.tooLarge("has a name past the limit of 255 bytes, or a path past 1,024")
	case !Portable(name):
		return b.invalid(name, "the name holds a control character or is not UTF-8", "rename it")
	case collisionKey(base) == ".git":
		// Git on the host would read the configuration inside, which can run programs.
		return b.invalid(name, "an asset cannot hold a repository", "take the asset from that repository instead, with: agentflow assets add URL")
	}
	key := collisionKey(name)
	switch other, taken := b.seen[key]; {
	case !taken:
	case other.name != name:
		return b.invalid(name, "a file system that ignores case and Unicode form cannot tell this name from "+strictyaml.Quote(other.name),
			"rename one of the two")
	case folder && other.folder:
		return nil
	default:
		return b.invalid(name, "two entries have this name, or one lies beneath a file or link", "ask its publisher for a corrected copy")
	}
	if b.seen == nil {
		b.seen = map[string]reservation{}
	}
	b.seen[key] = (reservation{name, folder})
	if len(b.seen) > MaxEntries {
		return b.tooMany()
	}
	if parent := path.Dir(name); parent != "." && b.seen[collisionKey(parent)] != (reservation{parent, true}) {
		return b.reserve(parent, true)
	}
	return nil
}

// Composed returns name in Unicode's composed form (NFC), as a Tree stores it.
func Composed(name string) string { return norm.NFC.String(name) }

// Portable reports whether every file system, and the lock file, can store name.
func Portable(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// collisionKey returns the same key for names that some file system could treat as equal. When in
// doubt, it treats two names as equal.
func collisionKey(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.ToUpper(norm.NFKC.String(name))), "ß", "ss")
}

// staysInside reports whether a link's target stays inside the tree. folders is how many folders
// deep the link is.
//
// A ".." after a name, as in "a/../b", is refused, because "a" may itself be a link. An accepted
// target climbs only through real folders and then descends. So if every link passes, no chain of
// links can leave the tree.
func staysInside(target string, folders int) bool {
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			folders--
			if folders < 0 {
				return false
			}
		default:
			folders = 0
		}
	}
	return !path.IsAbs(target)
}

func (b *Builder) finding(code, name, problem, next string) error {
	at := b.Origin
	if name != "." {
		at = strings.TrimSuffix(at, "/") + "/" + name
	}
	return finding.Finding{Code: code, Problem: problem, Next: next, Path: at}
}

func (b *Builder) invalid(name, problem, next string) error {
	return b.finding(finding.AssetInvalid, name, problem, next)
}

func (b *Builder) tooLarge(problem string) error {
	return b.finding(finding.AssetTooLarge, ".", "the asset "+problem, "move dependencies and data out of its folder")
}

func (b *Builder) tooMany() error {
	return b.tooLarge("holds more than the limit of 10,000 files, links and folders")
}
