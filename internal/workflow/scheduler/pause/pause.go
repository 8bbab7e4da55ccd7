// Package pause remembers which providers have reached a usage limit or are down, so that
// every pull on this machine leaves them alone until it has passed.
package pause

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/base/ui"
)

const (
	version = 1
	// A pause lasts for usual if the provider names no end. If it names one, the pause lasts at least
	// shortest and at most longest.
	shortest, usual, longest = time.Minute, 15 * time.Minute, 6 * time.Hour
)

// A Pause keeps pulls from using one provider until a given time. Reason is untrusted text.
type Pause struct {
	Version  int    `json:"version"`
	Provider string `json:"provider"`
	// Only, if set, names the work to which the pause is confined.
	Only  string    `json:"only,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Task and Run identify the run that hit the limit.
	Task   string `json:"task"`
	Run    string `json:"run"`
	Reason string `json:"reason"`
	// File holds the pause, and deleting it ends the pause.
	File string `json:"-"`
}

func folder(stateDir string) string { return filepath.Join(stateDir, state.PausesDir) }

func pauseFile(path string) state.File[Pause] {
	return state.File[Pause]{Path: path, Version: version, Format: state.Line, Validate: func(p Pause) error {
		if p.Version != version || p.Provider == "" || p.Until.IsZero() {
			return errIncomplete
		}
		return nil
	}}
}

var errIncomplete = errors.New("this pause lacks its version, its provider or its end")

// Begin stores p, and returns it with Until moved within the limits on a pause's length. A zero
// Until means that the provider named no time. If a stored pause ends later, Begin keeps and returns
// that one. It does not replace a newer agentflow's pause.
func Begin(stateDir string, p Pause) (Pause, error) {
	length := usual
	if !p.Until.IsZero() {
		length = min(max(p.Until.Sub(p.Since), shortest), longest)
	}
	name := p.Provider
	if p.Only != "" {
		name = fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(p.Only)))
	}
	p.Version, p.Until, p.File = version, p.Since.Add(length), filepath.Join(folder(stateDir), name+".json")
	p, err := store(p)
	if state.ProblemOf(err) == state.Newer {
		return p, unreadable(p.File, err)
	} else if err != nil {
		return p, finding.Unwritable(finding.PauseUnwritable, "cannot store the pause of "+p.Provider, folder(stateDir), err)
	}
	return p, nil
}

// store saves p, unless its file holds a pause that ends later. It returns the pause that holds.
func store(p Pause) (Pause, error) {
	dir := filepath.Dir(p.File)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return p, err
	}
	lock, err := fsutil.LockFolder(dir)
	if err != nil {
		return p, err
	}
	defer lock.Close()
	if stored, err := read(p.File); err == nil && stored.holds(p.Since) && stored.Until.After(p.Until) {
		return stored, nil
	}
	return p, pauseFile(p.File).Save(p)
}

// holds reports whether p is in force at now. A pause that ends too far ahead is not, because the clock
// must have been set back.
func (p Pause) holds(now time.Time) bool {
	return p.Until.After(now) && p.Until.Sub(now) <= longest+shortest
}

// Active returns the pauses that hold at now, by provider. It returns those that
// it could read even with an error.
func Active(stateDir string, now time.Time) (active []Pause, err error) {
	entries, err := os.ReadDir(folder(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
			p, readErr := read(filepath.Join(folder(stateDir), name))
			err = errors.Join(err, readErr)
			if readErr == nil && p.holds(now) {
				active = append(active, p)
			}
		}
	}
	return active, err
}

// read returns the pause in a file, or the zero Pause if a person has just deleted the file.
func read(file string) (Pause, error) {
	p, err := pauseFile(file).Load()
	if err != nil && state.ProblemOf(err) != state.Absent {
		return p, unreadable(file, err)
	}
	p.File = file
	return p, nil
}

// unreadable turns a failure to load a pause into a finding.
func unreadable(file string, err error) error {
	f := finding.Finding{Code: finding.PauseUnreadable, Path: file, Next: "delete that file"}
	switch {
	case state.ProblemOf(err) == state.Newer:
		f.Problem = fmt.Sprintf("this pause has version %d, and this agentflow reads version %d", state.VersionOf(err), version)
		f.Next = "upgrade agentflow, or " + f.Next
	case errors.Is(err, errIncomplete):
		f.Problem = err.Error()
	default:
		f.Problem = "cannot read this pause: " + err.Error()
	}
	return f
}

// Finding describes the pause, and how to end it early.
func (p Pause) Finding() finding.Finding {
	who := p.Provider
	if p.Only != "" {
		who = "the " + who + " for " + p.Only
	}
	return finding.Finding{
		Code:    finding.ProviderPaused,
		Problem: fmt.Sprintf("%s is paused until %s: %s", who, p.Until.Local().Format("2006-01-02 15:04 MST"), p.Reason),
		Next:    p.Remedy().String(),
	}
}

// Remedy says how to end the pause.
func (p Pause) Remedy() finding.Remedy {
	return finding.Remedy{Advice: "wait; or, if the provider serves you again, run", Command: "rm " + ui.Word(p.File)}
}
