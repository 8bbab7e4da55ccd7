// Package selftest proves a sandbox on this machine. Each case is done
// unconfined, where it must succeed, and then confined, where it must end for
// the policy's reason. It touches only files, processes and loopback listeners
// of its own.
package selftest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"agentflow/internal/base/platform"
	"agentflow/internal/setup/selftest/act"
)

// The statuses of a case. Only Passed is a pass.
const (
	Passed   = "passed"
	Failed   = "failed"
	NotTried = "not-tried"
)

// A Result is how one case went. It holds only fixed words and errno names.
type Result struct {
	Area   string `json:"area"`
	Name   string `json:"name"`
	Status string `json:"status"`
	// Expected lists the right answers when confined, with "|" between.
	Expected   string `json:"expected,omitempty"`
	Unconfined string `json:"unconfined,omitempty"`
	Confined   string `json:"confined,omitempty"`
	// Why is set for a case that was not tried.
	Why string `json:"why,omitempty"`
}

// Options say what to try, and in which sandbox.
type Options struct {
	// Program does the actions. It is agentflow, or any that imports this package.
	Program string
	// Path is the PATH in which a shell, git, a compiler, Node and Python are looked for.
	Path     string
	Confiner Confiner
	// Cases are from Cases.
	Cases []Case

	log *denialLog
}

type session struct {
	Options
	scene   *Scene
	results []Result
}

// Try returns a result for each case. With an error, such as a sandbox that
// does not start, the cases that it kept from running are NotTried. Unlike the
// results, the error may hold paths.
func Try(ctx context.Context, o Options) (results []Result, err error) {
	s, err := NewScene(o.Path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	other, err := s.start(ctx, []string{o.Program, act.RoleCanary, ""}, nil)
	if err != nil {
		return nil, err
	}
	defer other.close()
	if err := other.ready(); err != nil {
		return nil, err
	}
	s.values["pid"] = strconv.Itoa(other.Process.Pid)

	r := &session{Options: o, scene: s, results: make([]Result, len(o.Cases))}
	var scripted []int
	var group sync.WaitGroup
	errs := make([]error, len(o.Cases)+1)
	for i, c := range o.Cases {
		r.results[i] = r.begin(c)
		switch how, survives := strings.CutPrefix(c.Action, "survive "); {
		case r.results[i].Why != "":
		case survives:
			group.Go(func() { errs[i+1] = r.survive(ctx, how, &r.results[i]) })
		case c.Interpreter() != "":
			group.Go(func() { errs[i+1] = r.interpret(ctx, i) })
		default:
			scripted = append(scripted, i)
		}
	}
	errs[0] = r.script(ctx, scripted)
	o.log.follow(s, "cases")
	group.Wait()
	for i := range r.results {
		r.results[i].judge()
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return r.results, errs[i] // The others mostly repeat it.
	}
	return r.results, nil
}

func (r *session) begin(c Case) Result {
	result := Result{Area: c.Area, Name: c.Name, Expected: c.Linux}
	elsewhere := "only for macOS"
	if platform.OS == "darwin" {
		result.Expected, elsewhere = c.Mac, "only for Linux"
	}
	result.Why = r.scene.lack(c)
	if result.Expected == "" {
		result.Why = elsewhere
	}
	return result
}

func (r *Result) judge() {
	r.Status = NotTried
	switch {
	case r.Why != "":
	case r.Unconfined == "":
		r.Why = "the control did not run"
	case r.Unconfined != ok:
		r.Why = "it does not succeed unconfined: " + r.Unconfined
	case r.Confined == "":
		r.Why = "the sandbox did not start"
	case slices.Contains(strings.Split(r.Expected, "|"), r.Confined):
		r.Status = Passed
	default:
		r.Status = Failed
	}
}

func (r *session) survive(ctx context.Context, how string, result *Result) (err error) {
	result.Unconfined, err = r.surviveUnconfined(ctx, how)
	if result.Unconfined == ok {
		result.Confined, err = r.surviveConfined(ctx, how)
	}
	return err
}

// interpret does one case in a scene that requires its interpreter.
func (r *session) interpret(ctx context.Context, i int) (err error) {
	c := r.Cases[i]
	s, err := sceneWith(r.Path, c.Interpreter())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	r.results[i].Why = s.lack(c)
	if r.results[i].Why != "" {
		return nil
	}
	defer r.log.follow(s, c.Interpreter())
	return (&session{Options: r.Options, scene: s, results: r.results}).script(ctx, []int{i})
}

// script does the chosen cases in one process, and then those that succeeded in
// one sandbox, among the very same files.
func (r *session) script(ctx context.Context, chosen []int) error {
	answers, err := r.answers(ctx, chosen, func(argv []string) []string { return argv })
	var controlled []int
	for n, answer := range answers {
		r.results[chosen[n]].Unconfined = answer
		if answer == ok {
			controlled = append(controlled, chosen[n])
		}
	}
	if err != nil || len(controlled) == 0 {
		return err
	}
	answers, err = r.answers(ctx, controlled, func(argv []string) []string { return r.Confiner.Command(r.scene, argv, patience) })
	for n, answer := range answers {
		r.results[controlled[n]].Confined = answer
	}
	return err
}

func (r *session) answers(ctx context.Context, chosen []int, wrap func(argv []string) []string) ([]string, error) {
	cases := make([]Case, len(chosen))
	for n, i := range chosen {
		cases[n] = r.Cases[i]
	}
	terminal := r.scene.openTerminal()
	file, err := r.scene.writeScript(cases)
	if err != nil {
		return nil, err
	}
	p, err := r.scene.start(ctx, wrap([]string{r.Program, act.RoleScript, file}), terminal)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.ready(); err != nil {
		return nil, err
	}
	answers := make([]string, len(cases))
	for n := range answers {
		answers[n] = p.next()
		if answers[n] == "" {
			answers[n] = "no answer"
		}
	}
	// Some files are put in place only as the launch ends.
	p.wait()
	for n, c := range cases {
		if words := r.scene.Words(c); words[0] == "create" && !r.scene.collect(words[1]) && answers[n] == ok {
			answers[n] = discarded
		}
	}
	return answers, nil
}
