package reach_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// marker is in every folder of a tree, so that a listing shows whose folder it is.
const marker = "marker"

var (
	folderNames = []string{"a", "b", "c d", "a", "b", "node_modules", ".husky", ".aws", ".git"}
	fileNames   = []string{"f", "g", "f.bak", "f", "g", "~x", "[é]*", ".env", "key.pem", "AGENTS.md", "CLAUDE.local.md"}
	patterns    = []string{"g", "b/", "/a/f", "*.bak", "!.env", "!*.pem", "**/a/*", "!/g", "l"}
)

// A scene is a random tree, of which ws is the workspace, with a random manifest.
type scene struct {
	*testing.T
	*rand.Rand
	root     string
	tree     treetest.Tree
	modes    map[string]os.FileMode
	manifest map[string]any
	request  preflight.Request
}

func (s *scene) pick(list []string) string { return list[s.IntN(len(list))] }

func (s *scene) paths(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.tree)), func(p string) bool {
		return !strings.HasPrefix(p, prefix) || path.Base(p) == marker
	})
}

func newScene(t *testing.T, seed uint64, backend sandbox.Backend) *scene {
	s := &scene{
		T: t, Rand: rand.New(rand.NewPCG(seed, 0)), root: treetest.New(t, nil),
		tree: treetest.Tree{}, modes: map[string]os.FileMode{}, manifest: map[string]any{"command": []string{"true"}},
	}
	t.Setenv("HOME", s.root+"/home")
	s.request = preflight.Request{Dir: s.root + "/ws", Backend: backend}
	if backend == sandbox.OCI {
		s.request.Runtime = "runc"
	}
	s.grow()
	s.reset()
	s.grant()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("manifest: %s\nmodes: %v", s.manifestText(), s.modes)
			for _, p := range s.paths("") {
				t.Logf("%q %s", p, strings.TrimPrefix(s.tree[p], p))
			}
		}
	})
	return s
}

func (s *scene) grow() {
	folders := []string{"ws/", "ws/", "ws/", "out/", "home/"}
	for range 7 {
		folders = append(folders, s.pick(folders)+s.pick(folderNames)+"/")
	}
	for _, dir := range folders {
		s.tree[dir], s.tree[dir+marker] = "", ""
	}
	for range 16 {
		p := s.pick(folders) + s.pick(fileNames)
		s.tree[p] = p
		if s.IntN(12) == 0 {
			// A granted file that its user cannot read cannot be staged, and refuses the launch.
			s.modes[p] = 0o444
			if s.IntN(2) == 1 && !strings.HasPrefix(p, "ws/") {
				s.modes[p] = 0o200
			}
		}
	}
	for range 6 {
		dir, to := s.pick(folders), s.somewhere("")
		text := "$ROOT/" + to
		if s.IntN(3) > 0 {
			text, _ = filepath.Rel(dir, to)
		}
		if p := dir + s.pick([]string{"l", "m", "l", "m", ".env", "CLAUDE.md"}); s.tree[p] == "" {
			s.tree[p] = "-> " + text
		}
	}
}

// somewhere returns a path of the tree, or one beneath that which may be missing.
func (s *scene) somewhere(prefix string) string {
	p := s.pick(s.paths(prefix))
	if !strings.HasSuffix(p, "/") && !strings.HasPrefix(s.tree[p], "->") || s.IntN(2) == 0 {
		return strings.TrimSuffix(p, "/")
	}
	return strings.TrimSuffix(p, "/") + "/" + s.pick([]string{"new", "new/", "new/deep", s.pick(fileNames), s.pick(folderNames) + "/f"})
}

// fromWorkspace spells a path of the tree as a user who stands in ws might.
func fromWorkspace(p string) string {
	if rest, inHome := strings.CutPrefix(p, "home/"); inHome {
		return "~/" + rest
	} else if rest, inside := strings.CutPrefix(p+"/", "ws/"); inside {
		return "./" + strings.TrimSuffix(rest, "/")
	}
	return "../" + p
}

// absolute is a target as a shell would pass it on.
func (s *scene) absolute(target string) string {
	if rest, inHome := strings.CutPrefix(target, "~/"); inHome {
		return s.root + "/home/" + rest
	} else if filepath.IsAbs(target) {
		return target
	}
	return s.root + "/ws/" + target
}

// grant keeps each random entry that preflight accepts.
func (s *scene) grant() {
	for range 8 {
		field := s.pick([]string{"write", "write", "write", "scratch", "read", "hide"})
		text := s.pick(patterns)
		if field == "read" {
			text = fromWorkspace(s.somewhere(s.pick([]string{"out/", "home/", "ws/"})))
		} else if field != "hide" {
			text = fromWorkspace(s.somewhere("ws/"))
		}
		before, _ := s.manifest[field].([]string)
		s.manifest[field] = append(before, text)
		if !s.accepted() {
			s.manifest[field] = append([]string{}, before...)
		}
	}
	if s.IntN(12) == 0 {
		s.manifest["role"] = "reviewer"
	}
	if !s.accepted() {
		s.Fatal("preflight refuses the scene")
	}
}

// manifestText has lines in place of the fields that they set.
func (s *scene) manifestText(lines ...string) []byte {
	for field, value := range s.manifest {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, field+":") }) {
			text, err := json.Marshal(value)
			treetest.Must(s, err)
			lines = append(lines, field+": "+string(text))
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, "\n"))
}

func (s *scene) writeManifest() {
	treetest.Must(s, os.WriteFile(s.root+"/ws/agentflow.yaml", s.manifestText(), 0o644))
}

// accepted saves the manifest, and consents to it.
func (s *scene) accepted() bool {
	s.writeManifest()
	a, err := s.ask(preflight.CanRead, ".")
	if err != nil || slices.ContainsFunc(a.Findings, func(f finding.Finding) bool { return f.Code != "backend-unavailable" }) {
		return false
	}
	if a.Rule.Kind == "consent" {
		s.trust()
	}
	return true
}

func (s *scene) project() *preflight.Project {
	project, err := preflight.Open(s.request)
	treetest.Must(s, err)
	return project
}

func (s *scene) trust() {
	requests, err := s.project().Requests(s.Context())
	treetest.Must(s, err)
	treetest.Must(s, s.project().Grant(requests))
}

func (s *scene) ask(action, target string) (*preflight.Answer, error) {
	question, err := preflight.Ask(action, target)
	treetest.Must(s, err)
	return s.project().Can(s.Context(), "", question)
}

// reset undoes what a launch or a fix has changed in the tree.
func (s *scene) reset() {
	// The workspace's own folder stays, since consent is tied to it. It is missing at first.
	entries, _ := os.ReadDir(s.root + "/ws")
	for _, entry := range entries {
		treetest.Must(s, fsutil.RemoveAll(s.root+"/ws/"+entry.Name()))
	}
	for _, p := range slices.Sorted(maps.Keys(s.tree)) {
		if p != "home/" && p != "ws/" { // home holds the consent.
			treetest.Tree{p: s.tree[p]}.Write(s, s.root)
		}
	}
	for p, mode := range s.modes {
		treetest.Must(s, os.Chmod(s.root+"/"+p, mode))
	}
	s.writeManifest()
}

// target favours the places where answers change: at and around an entry.
func (s *scene) target() string {
	target := fromWorkspace(s.somewhere(s.pick([]string{"ws/", "ws/", ""})))
	if entries, _ := s.manifest[s.pick([]string{"write", "write", "scratch", "read", ""})].([]string); len(entries) > 0 && s.IntN(2) == 0 {
		entry := strings.TrimSuffix(s.pick(entries), "/")
		target = s.pick([]string{entry, entry, entry + ".tmp", entry + "/" + s.pick(fileNames), entry[:strings.LastIndex(entry, "/")+1] + s.pick(fileNames)})
	}
	if s.IntN(8) == 0 {
		target = fmt.Sprintf("%s/../%s", target, s.pick(append(fileNames, folderNames...)))
	}
	return target
}
