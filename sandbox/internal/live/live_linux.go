// Package live keeps files hidden and protected while the user changes the folders that a Linux
// sandbox shows. It runs in the launcher. It watches those folders, and adds a mount to the running
// sandbox when a hidden or protected file is replaced, or when a new secret appears.
//
// It acts after the change, so a command that is polling can read the file in between. Only a
// shield has no such window; see package shield.
package live

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/shield"
)

// A Config says what a Keeper keeps.
type Config struct {
	Steps   []mounts.Step
	Shields []shield.Shield
	// Roots, Since, Hides and Skips are as in sandbox.Watch.
	Roots []string
	Since time.Time
	Hides func(path string, folder bool) bool
	Skips func(folder string) bool
	// HostSockets is set if Landlock cannot keep commands from the host's sockets.
	HostSockets bool
	// MaxWatches bounds the folders that inotify watches. The others are polled.
	MaxWatches int
}

// An Exposure is a file that could not be hidden or protected.
type Exposure struct {
	Path string
	Err  error
}

func (e *Exposure) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }

// A Keeper serves one sandbox. Its paths are those of the sandbox, unless they are said to be the host's.
type Keeper struct {
	Config
	// Masked lists the host's paths of the new secrets that have been masked.
	Masked []string
	// elsewhere holds the sources of the user's folders that are shown at another path, by target. A
	// worktree gets ignored folders of the checkout in that way.
	elsewhere map[string]string
	in        *Inside
	// steps holds the topmost step at each target, and shields each shield's private folder.
	steps   map[string]mounts.Step
	shields map[string]string
	// roots are the folders from which scans start. shared is set if commands can write one of
	// them. needed holds the folders above a step, which are watched in any case.
	roots  []string
	shared bool
	needed map[string]bool
	// secrets holds the files that are hidden, so that they stay hidden under another name.
	secrets map[fileID]bool
	authors authors
	events  *events
	// later holds the paths that are to be examined again, and when.
	later map[string]postponed
}

// New returns a Keeper. Call it before the first command starts.
func New(c Config) *Keeper {
	k := &Keeper{
		Config: c, steps: map[string]mounts.Step{}, shields: map[string]string{}, elsewhere: map[string]string{},
		secrets: map[fileID]bool{},
	}
	for _, s := range c.Shields {
		k.shields[s.Folder] = s.Dir
	}
	var targets []string
	for _, s := range c.Steps {
		if s.Kind != mounts.Pin {
			k.steps[string(s.Target)] = s
		}
		if s.Folder && s.Source != s.Target && fsutil.WithinAny(c.Roots, string(s.Source)) {
			k.elsewhere[string(s.Target)] = string(s.Source)
		}
	}
	for _, s := range c.Steps {
		target := string(s.Target)
		if s != k.steps[target] || !fsutil.WithinAny(c.Roots, k.onHost(target)) {
			continue
		}
		targets = append(targets, filepath.Dir(target))
		switch {
		case !k.showsOriginal(s) && !s.Writable && (s.Kind == mounts.Memory || !s.Folder):
			if info, err := k.stat(target); err == nil {
				k.secrets[k.identify(target, info)] = true
			}
		case s.Folder && k.showsOriginal(s):
			k.roots = append(k.roots, target)
			k.shared = k.shared || s.Writable && s.Kind == mounts.Bind
		}
	}
	for _, root := range c.Roots { // A root inside another shown folder has no step of its own.
		if s, _ := k.stepOver(root); string(s.Target) != root && k.showsOriginal(s) {
			k.roots = append(k.roots, root)
		}
	}
	k.needed = fsutil.Lineage(targets)
	return k
}

// showsOriginal reports whether a step shows what the host has at its target.
func (k *Keeper) showsOriginal(s mounts.Step) bool {
	return s.Source != "" && string(s.Source) == k.onHost(string(s.Target)) || k.shields[string(s.Target)] != ""
}

// onHost returns the host's path of the user's file that belongs at p.
func (k *Keeper) onHost(p string) string {
	for at := p; len(k.elsewhere) > 0 && len(at) > 1; at = filepath.Dir(at) {
		if source, ok := k.elsewhere[at]; ok {
			return source + p[len(at):]
		}
	}
	return p
}

// stepOver returns the deepest step at or above p.
func (k *Keeper) stepOver(p string) (mounts.Step, bool) {
	for ; p != "/"; p = filepath.Dir(p) {
		if s, ok := k.steps[p]; ok {
			return s, true
		}
	}
	return mounts.Step{}, false
}

// Idle reports whether there is nothing to keep.
func (k *Keeper) Idle() bool { return len(k.roots) == 0 && !k.HostSockets }

// SharesFolders reports whether commands can write a folder of the user, so that Listen is needed.
func (k *Keeper) SharesFolders() bool { return k.shared }

// Begin starts to watch, and deals with all that has changed since Config.Since. End must follow,
// even after an error.
func (k *Keeper) Begin(ctx context.Context, in *Inside) error {
	k.in, k.later, k.events = in, map[string]postponed{}, newEvents(k.MaxWatches)
	if err := k.maskHostSockets(); err != nil {
		return err
	}
	return k.scan(ctx, k.roots, rescan)
}

// End stops watching, and closes the handles.
func (k *Keeper) End() {
	k.events.close()
	k.in.Close()
}

const (
	// pollEvery is the shortest pause between two scans of folders that inotify does not watch. The
	// pause is longer if a scan would take more than a twentieth of the time.
	pollEvery = 250 * time.Millisecond
	// socketsEvery is the pause between two looks at the host's sockets.
	socketsEvery = 250 * time.Millisecond
)

// Keep deals with changes until ctx ends. An error means that commands must be killed.
func (k *Keeper) Keep(ctx context.Context) error {
	defer context.AfterFunc(ctx, k.events.interrupt)()
	nextScan, nextSockets := time.Now().Add(pollEvery), time.Now().Add(socketsEvery)
	for ctx.Err() == nil {
		wake := time.Now().Add(time.Hour)
		consider := func(at time.Time, wanted bool) {
			if wanted && at.Before(wake) {
				wake = at
			}
		}
		consider(nextScan, k.events.incomplete)
		consider(nextSockets, k.HostSockets)
		for _, p := range k.later {
			consider(p.until, true)
		}
		changes, lost := k.events.wait(ctx, wake)
		now := time.Now()
		for path, p := range k.later {
			if now.After(p.until) {
				delete(k.later, path)
				changes = append(changes, change{path, p.cause | settled})
			}
		}
		for _, c := range changes {
			if err := k.handle(ctx, c); err != nil {
				return err
			}
		}
		if lost || k.events.incomplete && now.After(nextScan) {
			if err := k.scan(ctx, k.roots, rescan); err != nil {
				return err
			}
			nextScan = time.Now().Add(max(pollEvery, 20*time.Since(now)))
		}
		if now.After(nextSockets) {
			if err := k.maskHostSockets(); err != nil {
				return err
			}
			nextSockets = now.Add(socketsEvery)
		}
	}
	return nil
}
