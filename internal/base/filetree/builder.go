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

	// maxPath is macOS's limit, and maxName that of nearly every disk.
	maxPath = 1024
	maxName = 255
)

// A Builder makes a Tree from untrusted entries in any order. After an error it
// must not be used again.
type Builder struct {
	// Origin is the folder or address that findings name.
	Origin string

	tree  Tree
	seen  map[string]claim
	bytes int64
}

// A claim is a name that is taken on a disk that ignores case.
type claim struct {
	name   string
	folder bool
}

// Ignored reports whether a path is, or is inside, a file that programs generate
// in ordinary use. Such files are no part of an asset.
func Ignored(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == ".DS_Store" || part == "__pycache__" {
			return true
		}
	}
	return false
}

// Add reads one entry of the given size from r, once its name and size are
// known to be acceptable. A link's content is its target.
func (b *Builder) Add(name string, kind Kind, size int64, r io.Reader) error {
	if !fs.ValidPath(name) && utf8.ValidString(name) || name == "." {
		return b.flaw(".", "the path "+strictyaml.Quote(name)+" is not a plain one inside the asset", "ask its publisher for a corrected copy")
	}
	if Ignored(name) {
		b.tree.Extras = true
		return nil
	}
	if err := b.take(name, false); err != nil {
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
			return b.flaw(name, "the link to "+strictyaml.Quote(target)+" may lead out of the asset's folder",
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

// take claims name, and the folders above it.
func (b *Builder) take(name string, folder bool) error {
	switch base := path.Base(name); {
	case strings.Count(name, "/") >= MaxDepth:
		return b.tooLarge("is deeper than the limit of 32 levels")
	case len(name) > maxPath || len(base) > maxName:
		return b.tooLarge("has a name past the limit of 255 bytes, or a path past 1,024")
	case !Portable(name):
		return b.flaw(name, "the name holds a control character or is not UTF-8", "rename it")
	case collisionKey(base) == ".git":
		// Git on the host would obey the configuration inside.
		return b.flaw(name, "an asset cannot hold a repository", "take the asset from that repository instead, with: agentflow assets add URL")
	}
	key := collisionKey(name)
	switch other, taken := b.seen[key]; {
	case !taken:
	case other.name != name:
		return b.flaw(name, "a disk that ignores case and accents' encoding cannot tell this name from "+strictyaml.Quote(other.name), "rename one of the two")
	case folder && other.folder:
		return nil
	default:
		return b.flaw(name, "two entries have this name, or one lies beneath a file or link", "ask its publisher for a corrected copy")
	}
	if b.seen == nil {
		b.seen = map[string]claim{}
	}
	b.seen[key] = (claim{name, folder})
	if len(b.seen) > MaxEntries {
		return b.tooMany()
	}
	if parent := path.Dir(name); parent != "." && b.seen[collisionKey(parent)] != (claim{parent, true}) {
		return b.take(parent, true)
	}
	return nil
}

// Composed spells a name as a tree does.
func Composed(name string) string { return norm.NFC.String(name) }

// Portable reports whether every disk and the lock file can hold name.
func Portable(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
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

func (b *Builder) flaw(name, problem, next string) error {
	return b.finding(finding.AssetInvalid, name, problem, next)
}

func (b *Builder) tooLarge(problem string) error {
	return b.finding(finding.AssetTooLarge, ".", "the asset "+problem, "move dependencies and data out of its folder")
}

func (b *Builder) tooMany() error {
	return b.tooLarge("holds more than the limit of 10,000 files, links and folders")
}
