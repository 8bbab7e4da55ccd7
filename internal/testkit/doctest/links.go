package doctest

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"unicode"
)

type link struct {
	line   int
	target string
}

// addAnchor records a heading's anchor, which it derives as GitHub does.
func (p *Page) addAnchor(heading string) {
	name := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	free := name
	for n := 1; p.anchors[free]; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	p.anchors[free] = true
}

// BrokenLinks returns an error for each link to a file or a heading that tree does not have. Links
// to other sites are not checked.
func (p *Page) BrokenLinks(tree fs.FS) (broken []error) {
	for _, l := range p.links {
		if err := p.follow(tree, l.target); err != nil {
			broken = append(broken, fmt.Errorf("%s:%d: %s: %w", p.Name, l.line, l.target, err))
		}
	}
	return broken
}

// LinksTo reports whether the page links to the file of that name.
func (p *Page) LinksTo(name string) bool {
	for _, l := range p.links {
		if file, _, _ := strings.Cut(l.target, "#"); path.Join(path.Dir(p.Name), file) == name {
			return true
		}
	}
	return false
}

func (p *Page) follow(tree fs.FS, target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" {
		return err
	}
	name := p.Name
	if u.Path != "" {
		name = path.Join(path.Dir(p.Name), u.Path)
	}
	if u.Fragment == "" {
		_, err := fs.Stat(tree, name)
		return err
	}
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		return err
	}
	// Errors in the other page's blocks are reported when that page is tested.
	if other, _ := Parse(name, source); !other.anchors[u.Fragment] {
		return fmt.Errorf("%s has no such heading", name)
	}
	return nil
}
