package reach_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/launcher"
	"agentflow/preflight"
	"agentflow/sandbox"
	"agentflow/sandbox/internal/reach"
)

var (
	seeds     = flag.Uint64("seeds", 10, "how many random scenes to try on each back end")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
)

// chosenSeeds starts with those that once showed a disagreement.
func chosenSeeds() []uint64 {
	list := []uint64{98, 136, 142}
	for i := range *seeds {
		list = append(list, *firstSeed+i)
	}
	return list
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "attempt" {
		for pair := range slices.Chunk(os.Args[2:], 2) {
			fmt.Println(attempt(pair[0], fsutil.Absolute(os.Getenv("PWD"), pair[1])))
		}
		return
	}
	testenv.Main(m)
}

// keep is a write that is not undone, and written is what it leaves.
const keep, written = "keep", "written by the worker"

// attempt runs in the worker. A read must find the host's own content.
func attempt(action, p string) error {
	if action == preflight.CanRead {
		if listing, err := os.ReadDir(p); err == nil {
			if !slices.ContainsFunc(listing, func(d fs.DirEntry) bool { return d.Name() == marker }) {
				return errors.New("it is a folder of the sandbox's own")
			}
			return nil
		}
		_, err := os.ReadFile(p)
		return err
	}
	var made []string
	defer func() {
		for _, p := range slices.Backward(made) {
			if action != keep {
				_ = os.Remove(p)
			}
		}
	}()
	file, err := fileAt(p)
	if err != nil {
		return err
	}
	for _, dir := range missingAbove(file) {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		made = append(made, dir)
	}
	if _, err := os.Lstat(file); err != nil {
		made = append(made, file)
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	if action == keep {
		_, err = f.WriteString(written)
	}
	return err
}

// fileAt returns the file that a write to p opens: for a folder, a new one in it.
// The kernel follows as much of p as exists.
func fileAt(p string) (string, error) {
	info, err := os.Stat(p)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case err != nil && backsOutOfNothing(p):
		return "", err
	case err == nil && info.IsDir(), strings.HasSuffix(p, "/"):
		p += "/" + reach.NewFile
	}
	file, _, err := fsutil.Resolve(p)
	return file, err
}

func backsOutOfNothing(p string) bool {
	i := strings.LastIndex(p, "/../")
	_, err := os.Stat(p[:i+1])
	return i >= 0 && err != nil
}

func missingAbove(file string) (dirs []string) {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return dirs
		}
		dirs = slices.Insert(dirs, 0, dir)
	}
}

// A trial is one action, with what doctor --can said about it.
type trial struct {
	action, target string
	answer         *preflight.Answer
}

// try returns how each trial ends, where "<nil>" is success.
func (s *scene) try(trials ...trial) []string {
	if !s.request.Backend.RunsHere() {
		return s.tryOnModel(trials)
	}
	self, err := os.Executable()
	treetest.Must(s, err)
	var out, log strings.Builder
	options := launcher.Options{Request: s.request, Stdout: &out, Stderr: &log}
	options.Command = []string{self, "attempt"}
	for _, t := range trials {
		// With Seatbelt, a workspace that is all scratch is a clone at another path.
		options.Command = append(options.Command, t.action, strings.Replace(s.absolute(t.target), s.root+"/ws/", "./", 1))
	}
	result := launcher.Launch(s.Context(), options)
	ends := strings.Split(out.String(), "\n")
	if len(ends) != len(trials)+1 {
		s.Fatalf("the worker printed %q and %q: %+v", &out, &log, result)
	}
	return ends
}

// seen counts the kinds of answer, so that the scenes cannot quietly become trivial.
type seen map[string]int

func (s *scene) compare(why string, trials ...trial) {
	for i, end := range s.try(trials...)[:len(trials)] {
		t := trials[i]
		_, missing := os.Stat(s.absolute(t.target))
		// That a missing file could be read is shown by readOnceThere.
		if t.action == preflight.CanRead && t.answer.Allowed && errors.Is(missing, fs.ErrNotExist) {
			continue
		}
		if t.answer.Allowed != (end == "<nil>") {
			s.Errorf("%s: %s %q ended with %s, but the answer was %+v", why, t.action, t.target, end, *t.answer)
		}
	}
}

func TestAnswersAgreeWithTheSandbox(t *testing.T) { testAgreement(t, sandbox.Linux, sandbox.Seatbelt) }

// testAgreement puts random questions to doctor --can, and then tries each in a
// real launch, or on the model where there is no Seatbelt.
func testAgreement(t *testing.T, backends ...sandbox.Backend) {
	for _, backend := range backends {
		if !backend.RunsHere() && backend != sandbox.Seatbelt {
			continue
		}
		kinds, ran := seen{}, 0
		for _, seed := range chosenSeeds() {
			t.Run(fmt.Sprint(backend, "/", seed), func(t *testing.T) {
				ran++
				s := newScene(t, seed, backend)
				trials := s.questions(kinds)
				s.compare("as it is", trials...)
				s.checkKept(trials)
				s.applyFixes(trials, kinds)
				s.readOnceThere(trials)
			})
		}
		t.Log(backend, kinds)
		for kind := range strings.SplitSeq("read workspace,read read,read hide,read none,write write,write scratch,write protected,write none,fix flags,fix manifest", ",") {
			if ran >= 12 && kinds[kind] == 0 {
				t.Errorf("%s: no answer was of the kind %q", backend, kind)
			}
		}
	}
}

func (s *scene) questions(kinds seen) (trials []trial) {
	for range 24 {
		t := trial{action: s.pick([]string{preflight.CanRead, preflight.CanWrite}), target: s.target()}
		var err error
		if t.answer, err = s.ask(t.action, t.target); finding.Has(err, "path-unresolved") && strings.Contains(err.Error(), syscall.ELOOP.Error()) {
			t.answer = &preflight.Answer{Rule: preflight.Rule{Kind: "loop", Text: "loop"}, Unfixable: "loop"}
		} else if err != nil {
			s.Fatalf("%s %q: %v", t.action, t.target, err)
		}
		if a := t.answer; a.Rule.Kind == "" || a.Rule.Text == "" || !a.Allowed && (len(a.Fixes) == 0) == (a.Unfixable == "") {
			s.Errorf("%s %q: the answer lacks its rule, or neither has a fix nor says why: %+v", t.action, t.target, *a)
		}
		kinds[t.action+" "+t.answer.Rule.Kind]++
		trials = append(trials, t)
	}
	return trials
}

// checkKept really writes, and looks on the host once the launch has ended.
func (s *scene) checkKept(trials []trial) {
	if !s.request.Backend.RunsHere() {
		return
	}
	var writes []trial
	for _, t := range trials {
		if t.action == preflight.CanWrite && t.answer.Allowed && !slices.ContainsFunc(writes, func(other trial) bool {
			return fsutil.Within(t.answer.Path, other.answer.Path) || fsutil.Within(other.answer.Path, t.answer.Path)
		}) {
			writes = append(writes, trial{keep, t.target, t.answer})
		}
	}
	s.compare("for good", writes...)
	for _, t := range writes {
		file := t.answer.Path
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			file += "/" + reach.NewFile
		}
		_ = os.Chmod(file, 0o644) // It may be missing.
		if data, _ := os.ReadFile(file); strings.HasSuffix(string(data), written) != t.answer.Kept {
			s.Errorf("write %q left %q, but the answer was %+v", t.target, data, *t.answer)
		}
	}
	s.reset()
}

// applyFixes does as a user would with one fix of each action.
func (s *scene) applyFixes(trials []trial, kinds seen) {
	request, done := s.request, map[string]bool{}
	for _, t := range trials {
		if len(t.answer.Fixes) == 0 || done[t.action] {
			continue
		}
		done[t.action] = true
		fix := t.answer.Fixes[s.IntN(len(t.answer.Fixes))]
		for pair := range slices.Chunk(fix.Flags, 2) {
			list := map[string]*[]string{"--read": &s.request.Read, "--write": &s.request.Write}[pair[0]]
			*list = append(*list, pair[1])
			kinds["fix flags"]++
		}
		text := s.manifestText(fix.Manifest...)
		treetest.Must(s, os.WriteFile(s.root+"/ws/agentflow.yaml", text, 0o644))
		kinds["fix manifest"] += len(fix.Manifest)
		if fix.Trust {
			s.trust()
		}
		s.compare(fmt.Sprintf("after %+v", fix), trial{t.action, t.target, &preflight.Answer{Allowed: true}})
		s.request = request
		s.reset()
	}
}

// readOnceThere makes a missing file, about which the answer must have been right already.
func (s *scene) readOnceThere(trials []trial) {
	for _, t := range trials {
		p := s.absolute(t.target)
		if _, err := os.Stat(p); t.action != preflight.CanRead || !errors.Is(err, fs.ErrNotExist) || strings.HasSuffix(p, "/") {
			continue
		}
		if os.WriteFile(p, nil, 0o644) == nil && s.accepted() {
			s.compare("once it is there", t)
			return
		}
		s.reset()
	}
}
