package selftest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/run/denials"
)

// Denials is what the macOS system log says that the self-test's launches were denied.
type Denials struct {
	// Complete is false if the log of any launch could not be read.
	Complete bool     `json:"complete"`
	Entries  []Denial `json:"entries"`
}

// A Denial is one kind of thing that was denied, without anything private.
type Denial struct {
	// During is "cases", or the name of the agent or interpreter that was launched.
	During string `json:"during"`
	// Program is set only for a well-known program.
	Program   string `json:"program,omitempty"`
	Operation string `json:"operation"`
	// Name is set only for one of the system's own services or settings.
	Name string `json:"name,omitempty"`
}

// A denialLog collects the tags with which the launches mark their entries in the macOS system
// log. A nil denialLog collects nothing.
type denialLog struct {
	since time.Time
	mu    sync.Mutex
	// during maps a sandbox's tag to the value for Denial.During.
	during map[string]string
}

// addTags collects the tags from the journals of a scene's runs. Only runs on macOS have a tag.
func (d *denialLog) addTags(s *Scene, during string) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, state := range s.runs() {
		if state.DenialTag != "" {
			d.during[state.DenialTag] = during
		}
	}
}

// read returns the denials that the system log holds for the tags, or nil if no launch had a tag.
func (d *denialLog) read(ctx context.Context) *Denials {
	if len(d.during) == 0 {
		return nil
	}
	all := &Denials{Complete: true, Entries: []Denial{}}
	var group sync.WaitGroup
	for tag, during := range d.during {
		group.Go(func() {
			log := denials.Read(ctx, tag, d.since)
			d.mu.Lock()
			defer d.mu.Unlock()
			all.Complete = all.Complete && log.Unreadable == ""
			for _, entry := range log.Entries {
				all.Entries = append(all.Entries, publishable(entry, during))
			}
		})
	}
	group.Wait()
	slices.SortFunc(all.Entries, func(a, b Denial) int {
		return cmp.Or(cmp.Compare(a.During, b.During), cmp.Compare(a.Program, b.Program), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Name, b.Name))
	})
	all.Entries = slices.Compact(all.Entries)
	return all
}

// publishable returns a denial without anything private. It keeps the program and the target only
// if they match an allow list. Paths, addresses, third-party services and unknown programs never
// match.
func publishable(d denials.Denial, during string) Denial {
	const programs = "agentflow sh bash zsh git cc clang ld xcrun xcodebuild mktemp node python3 Python"
	public := Denial{During: during, Operation: d.Operation}
	if slices.Contains(append(strings.Fields(programs), catalog.Runnable()...), d.Process) {
		public.Program = d.Process
	}
	pattern := ""
	switch family, _, _ := strings.Cut(d.Operation, "-"); family {
	case "mach", "user", "ipc":
		pattern = `^(com\.)?apple\.[\w.@-]+`
	case "sysctl":
		pattern = `^(hw|kern|machdep|net|security|sysctl|vfs|vm)(\.[a-z]\w*)+`
	case "iokit":
		pattern = `^(IO|Apple|AGX|RootDomain)\w+`
	}
	public.Name = regexp.MustCompile(pattern).FindString(d.Target)
	return public
}
