package selftest

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/agent"
	"agentflow/internal/base/platform"
)

// A Report is the result of the self-test. It names no path, user or host, so it can be published.
type Report struct {
	Version int `json:"version"`
	// OK means that every launch ran and no case or agent failed.
	OK       bool    `json:"ok"`
	Machine  Machine `json:"machine"`
	Passed   int     `json:"passed"`
	Failed   int     `json:"failed"`
	NotTried int     `json:"not_tried"`
	// Refused holds the codes of the findings for which a launch was refused.
	Refused []string `json:"refused"`
	Cases   []Result `json:"cases"`
	// Agents has an entry for every provider. The counts above do not include agents.
	Agents []Agent `json:"agents"`
	// Denials is set on macOS, once a launch has run.
	Denials *Denials `json:"denials,omitempty"`
	// Trouble says in full why a launch did not run or an agent failed. It may hold paths.
	Trouble string `json:"-"`
}

// A Machine holds the facts about the machine that a bug report needs.
type Machine struct {
	Agentflow string `json:"agentflow"`
	Platform  string `json:"platform"`
	Kernel    string `json:"kernel"`
	// LandlockABI is 0 where there is no Landlock.
	LandlockABI int    `json:"landlock_abi"`
	Root        bool   `json:"root"`
	Backend     string `json:"backend"`
	// Runtime is the OCI runtime's name and version.
	Runtime string `json:"runtime,omitempty"`
	// MacOS and Build are like "14.7.1" and "23H222".
	MacOS string `json:"macos,omitempty"`
	Build string `json:"macos_build,omitempty"`
	// DeveloperFolder says who installed the folder that xcode-select names, such as "Xcode". It
	// is set only on macOS.
	DeveloperFolder string `json:"developer_folder,omitempty"`
	Git             Tool   `json:"git"`
	Python          Tool   `json:"python"`
}

// A Tool is the copy of a program that PATH leads to.
type Tool struct {
	// Kind says who installed it, such as "Homebrew". It is "none" if there is no copy.
	Kind string `json:"kind"`
	// Version is empty if the tool did not give one.
	Version string `json:"version,omitempty"`
}

// Run tries every case and every agent under a launcher. path is as Options.Path. The caller fills
// in the fields of m that only it knows, and Run fills in the rest.
func Run(ctx context.Context, l Launcher, path string, m Machine) (*Report, error) {
	log := &denialLog{since: time.Now(), during: map[string]string{}}
	names := agent.Names()
	agents, agentErrs := make([]Agent, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { agents[i], agentErrs[i] = l.tryAgent(ctx, name, path, log) })
	}
	results, err := Try(ctx, Options{Program: l.Program, Path: path, Confiner: l, Cases: l.Cases(), log: log})
	group.Wait()
	if results == nil || ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	report := summarise(results, err)
	if err := errors.Join(agentErrs...); err != nil {
		report.OK, report.Trouble = false, strings.TrimSpace(report.Trouble+"\n"+err.Error())
	}
	report.Agents, report.Denials = agents, log.read(ctx)
	m.MacOS, m.Build = platform.Release()
	m.Platform, m.Kernel, m.LandlockABI, m.Root = platform.OS+"/"+runtime.GOARCH, kernel(), landlockABI(), os.Geteuid() == 0
	report.Machine = m
	return report, nil
}

func summarise(results []Result, trouble error) *Report {
	count := map[string]int{}
	for _, r := range results {
		count[r.Status]++
	}
	r := &Report{Version: 1, Passed: count[Passed], Failed: count[Failed], NotTried: count[NotTried], Refused: []string{}, Cases: results}
	r.OK = trouble == nil && r.Failed == 0 && r.Passed > 0
	if trouble == nil {
		return r
	}
	r.Trouble = trouble.Error()
	if refused, ok := errors.AsType[refusal](trouble); ok {
		r.Refused = append(r.Refused, refused.codes...)
	}
	return r
}

func kernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // It fails only for a bad pointer.
	return numericVersion(unix.ByteSliceToString(name.Release[:]))
}

// numericVersion returns the digits, dots and dashes at the start of a version. The rest may be
// private, since whoever builds a kernel can put any name there.
func numericVersion(version string) string {
	rest := strings.TrimLeft(version, "0123456789.-")
	return strings.TrimRight(strings.TrimSuffix(version, rest), ".-")
}
