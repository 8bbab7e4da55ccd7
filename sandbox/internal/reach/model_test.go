package reach_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
	"agentflow/launcher"
	"agentflow/preflight"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// A mac is the model of a dry run's profile, on a tree that has really been staged.
type mac struct {
	*model.Model
	// private is the staging's folder, and named is what the profile calls it.
	private, named string
}

func (s *scene) tryOnModel(trials []trial) (ends []string) {
	dry, refusal := launcher.DryRun(s.Context(), launcher.Options{Request: s.request})
	if dry == nil {
		s.Fatalf("the dry run was refused: %+v", refusal)
	}
	params := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^; (\w+) = (.*)$`).FindAllStringSubmatch(dry.Profile, -1) {
		params[match[1]] = match[2]
	}
	m := mac{private: treetest.New(s, nil), named: regexp.MustCompile(`/private/tmp/agentflow-[A-Z0-9]{12}\b`).FindString(dry.Profile)}
	var err error
	m.Model, err = model.Parse(dry.Profile, params)
	treetest.Must(s, err)

	area := s.stage(m.private)
	for _, t := range trials {
		p := s.absolute(t.target)
		if rest, inside := strings.CutPrefix(p, s.request.Dir+"/"); inside {
			p = area.Dir + "/" + rest
		}
		ends = append(ends, fmt.Sprint(m.attempt(t.action, p)))
	}
	_, err = area.Settle(false)
	treetest.Must(s, err)
	return ends
}

// stage makes the folders and the clone that a launch on a Mac would.
func (s *scene) stage(private string) *stage.Area {
	plan, err := s.project().Plan(s.Context(), nil)
	treetest.Must(s, err)
	job := plan.Job()
	spec := job.WorkerSpec(job.Place, private)
	r := stage.Request{Dir: spec.Dir, Private: private, Folders: map[string]bool{}}
	for _, rule := range spec.Rules {
		e := view.Entry{Path: rule.Path, Access: view.Access(rule.Access)}
		if info, err := os.Lstat(e.Path); err == nil {
			e.Kind = stage.KindOf(info.Mode())
		}
		r.View, r.Folders[e.Path] = append(r.View, e), rule.Folder
	}
	r.View = view.New(r.View)
	area, err := stage.InPlace(r)
	treetest.Must(s, err)
	treetest.Must(s, area.Build())
	return area
}

func (m mac) name(p string) string {
	return seatbelt.Canonical(strings.Replace(p, m.private, m.named, 1))
}

// attempt has the kernel follow the path, as it does before Seatbelt is asked.
func (m mac) attempt(action, p string) error {
	file, links, err := fsutil.Resolve(p)
	if action != preflight.CanRead {
		file, err = fileAt(p)
	} else if err == nil {
		_, err = os.Stat(p)
	}
	if err != nil {
		return err
	}
	allowed := true
	for _, link := range links {
		allowed = allowed && m.CanStat(m.name(link))
	}
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		for _, dir := range missingAbove(file) {
			allowed = allowed && m.CanMakeFolder(m.name(dir))
		}
		allowed = allowed && m.CanCreate(m.name(file))
	case err != nil:
		return err
	case info.IsDir():
		allowed = allowed && m.CanList(m.name(file))
	case action == preflight.CanRead:
		allowed = allowed && m.CanRead(m.name(file)) && info.Mode()&0o400 != 0
	default:
		allowed = allowed && m.CanWrite(m.name(file)) && info.Mode()&0o200 != 0
	}
	if !allowed {
		return fmt.Errorf("the model denies %s", filepath.Clean(file))
	}
	return nil
}
