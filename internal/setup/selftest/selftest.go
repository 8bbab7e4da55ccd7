// Package selftest checks that a sandbox works on this machine. Each case runs twice. Outside the
// sandbox it must succeed; that run is the control. Inside the sandbox it must give the expected
// answer, such as a particular errno. The self-test touches only its own files, processes and
// loopback listeners.
//
// cases.go lists the cases, a Scene holds what they act on, and package act does the actions. Try
// runs cases under any Confiner. Run also tries the agents, and makes the Report.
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
	// Expected lists the right answers inside the sandbox, separated by "|".
	Expected   string `json:"expected,omitempty"`
	Unconfined string `json:"unconfined,omitempty"`
	Confined   string `json:"confined,omitempty"`
	// Why is set for a case that was not tried.
	Why string `json:"why,omitempty"`
}

// Options say what to try, and in which sandbox.
type Options struct {
	// Program does the actions. It is agentflow, or any other program that imports this package.
	Program string
	// Path is the PATH in which a shell, git, a compiler, Node and Python are looked for.
	Path     string
	Confiner Confiner
	// Cases are from Cases.
	Cases []Case

	log *denialLog
}

// A session is one call of Try. results has an entry for each of Options.Cases.
type session struct {
	Options
	scene   *Scene
	results []Result
}

// Try runs the cases, and returns a result for each. If an error keeps some cases from running, as
// when the sandbox does not start, their status is NotTried. Unlike the results, the error may
// hold paths.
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
		r.results[i] = r.newResult(c)
		switch how, survives := strings.CutPrefix(c.Action, "survive "); {
		case r.results[i].Why != "":
		case survives:
			group.Go(func() { errs[i+1] = r.survive(ctx, how, &r.results[i]) })
		case c.Interpreter() != "":
			group.Go(func() { errs[i+1] = r.runInterpreter(ctx, i) })
		default:
			scripted = append(scripted, i)
		}
	}
	errs[0] = r.runScript(ctx, scripted)
	o.log.addTags(s, "cases")
	group.Wait()
	for i := range r.results {
		r.results[i].judge()
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		// Return only the first error, since the others mostly repeat it.
		return r.results, refusal{errs[i], refusalCodes(s.runs())}
	}
	return r.results, nil
}

// newResult returns a case's result with no answers yet. Why is set if the case cannot be tried.
func (r *session) newResult(c Case) Result {
	result := Result{Area: c.Area, Name: c.Name, Expected: c.Linux}
	elsewhere := "only for macOS"
	if platform.OS == "darwin" {
		result.Expected, elsewhere = c.Mac, "only for Linux"
	}
	result.Why = r.scene.whyUnavailable(c)
	if result.Expected == "" {
		result.Why = elsewhere
	}
	return result
}

// judge sets the status from the two answers.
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

// runInterpreter runs case i in a scene of its own, whose manifest requires the case's
// interpreter.
func (r *session) runInterpreter(ctx context.Context, i int) (err error) {
	c := r.Cases[i]
	s, err := sceneWith(r.Path, c.Interpreter())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	r.results[i].Why = s.whyUnavailable(c)
	if r.results[i].Why != "" {
		return nil
	}
	defer r.log.addTags(s, c.Interpreter())
	return (&session{Options: r.Options, scene: s, results: r.results}).runScript(ctx, []int{i})
}

// runScript runs the chosen cases in one process outside the sandbox. It then runs those that
// succeeded in one sandbox, on the same files.
func (r *session) runScript(ctx context.Context, chosen []int) error {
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
	answers, err = r.answers(ctx, controlled, func(argv []string) []string { return r.Confiner.Command(r.scene, argv, launchTimeout) })
	for n, answer := range answers {
		r.results[controlled[n]].Confined = answer
	}
	return err
}

// answers runs the chosen cases in one process, and returns their answers. wrap turns the
// process's command line into the one to start.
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
		words := r.scene.Words(c)
		if words[0] != "create" {
			continue
		}
		reachedHost := r.scene.removeCreated(words[1])
		if !reachedHost && answers[n] == ok {
			answers[n] = discarded
		}
	}
	return answers, nil
}
