package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// request converts the spec into a stage.Request, and looks up the kind of file at each rule's
// path. It makes this program readable, because a command needs it to reach the launcher. It hides
// the private folder.
func (s Spec) request(self, private string) (stage.Request, error) {
	r := stage.Request{Dir: s.Dir, Private: private, SetAside: cmp.Or(s.SetAside, stage.DefaultAside(s.Private)), Folders: map[string]bool{}}
	r.NewScratch, r.Replaced = s.NewScratch, s.Replaced
	if s.Processes <= 0 {
		return r, errors.New("the sandbox has no limit on processes")
	}
	entries := []view.Entry{{Path: private, Access: view.Hidden}}
	for _, rule := range s.Rules {
		if !filepath.IsAbs(rule.Path) || filepath.Clean(rule.Path) != rule.Path || rule.Path == "/" {
			return r, fmt.Errorf("a rule needs a clean absolute path other than /, not %q", rule.Path)
		}
		entries = append(entries, view.Entry{Path: rule.Path, Access: view.Access(rule.Access), Source: rule.Source, Inline: rule.Inline})
		r.Folders[rule.Path] = rule.Folder
	}
	all := view.New(entries)
	for rel := range s.Replaced {
		if dir, _ := all.Find(s.Dir); dir.Access != view.Scratch || rel == "." || !filepath.IsLocal(rel) || filepath.Clean(rel) != rel {
			return r, fmt.Errorf("only a clean path inside a scratch folder can be replaced, not %q in %s", rel, s.Dir)
		}
	}
	if outer, _ := all.Above(self); outer.Access == view.Hidden {
		all = view.New(append(entries, view.Entry{Path: self, Access: view.Read}))
	}
	for _, e := range all {
		// Beneath a rule with a Source, commands see the source's files.
		file, required := cmp.Or(e.Source, e.Path), e.Source != "" && e.Access != view.Write && !e.Inline
		if outer, _ := r.View.Above(e.Path); outer.Source != "" && e.Source == "" && s.Backend.Mounts() {
			if e.Access == view.Read && outer.Access != view.Write {
				continue
			}
			file = outer.Source + strings.TrimPrefix(e.Path, outer.Path)
			if e.Access != view.Hidden && outer.Access == view.Write {
				e.Source = file
			}
		}
		info, err := os.Lstat(file)
		switch {
		case err == nil:
			e.Kind = stage.KindOf(info.Mode())
		case !errors.Is(err, fs.ErrNotExist) || required:
			return r, err
		}
		if e.Path == private {
			e.Kind = view.Folder
		}
		r.View = append(r.View, e)
	}
	return r, nil
}
