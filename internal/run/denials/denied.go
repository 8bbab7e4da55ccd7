package denials

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"agentflow/internal/base/ui"
)

// The actions that can be denied.
const (
	ActionRead    = "read"
	ActionWrite   = "write"
	ActionConnect = "connect"
)

// Who was denied.
const (
	ByWorker = "worker"
	ByChecks = "checks"
)

// A Denied is one thing that a worker or a check tried in vain. The worker chose Target, so its text,
// and that of the fixes, is untrusted.
type Denied struct {
	Action string `json:"action"`
	// Target is a path or HOST:PORT. A path in the project is relative to the workspace. A host has no
	// port if its name was only looked up.
	Target string `json:"target"`
	By     string `json:"by"`
	// Fixes are alternatives, each of which would allow it. If there is none, Unfixable says why. Both
	// are empty until the run ends.
	Fixes     []Fix  `json:"fixes,omitempty"`
	Unfixable string `json:"unfixable,omitempty"`
}

// A Fix is one change that would allow what was denied. Its fields are those of `doctor --can`.
type Fix struct {
	Flags    []string `json:"flags,omitempty"`
	Manifest []string `json:"manifest,omitempty"`
	Stage    string   `json:"stage,omitempty"`
	// Owns, if set, must replace the task's metadata of that name.
	Owns  []string `json:"owns,omitempty"`
	Trust bool     `json:"trust"`
}

// String says what was tried, as in "write CHANGES.md".
func (d Denied) String() string {
	text := strings.Replace(d.Action, ActionConnect, "connect to", 1) + " " + d.Target
	if d.By == ByChecks {
		text += ", in the checks"
	}
	return text
}

// Remedy says how to allow it, or why nothing can. It is empty while that is not known.
func (d Denied) Remedy() string {
	var ways []string
	for _, fix := range d.Fixes {
		ways = append(ways, fix.String())
	}
	if len(ways) > 0 {
		remedy := "to allow it, " + strings.Join(ways, ", or ")
		if d.Action == ActionConnect && !strings.Contains(d.Target, ":") { // The name was only looked up.
			remedy += "; for a port other than 443 or 80, add :PORT to the name"
		}
		return remedy
	}
	return d.Unfixable
}

func (f Fix) String() string {
	var steps []string
	if len(f.Flags) > 0 {
		words := []string{"pass"}
		for _, flag := range f.Flags {
			words = append(words, ui.Word(flag))
		}
		steps = append(steps, strings.Join(words, " "))
	}
	if len(f.Manifest) > 0 {
		where := "the manifest"
		if f.Stage != "" {
			where += "'s stage " + f.Stage
		}
		steps = append(steps, "set `"+strings.Join(f.Manifest, "` and `")+"` in "+where)
	}
	if len(f.Owns) > 0 {
		list, _ := json.Marshal(f.Owns)
		steps = append(steps, fmt.Sprintf("set the task's metadata `owns` to `%s`", list))
	}
	if f.Trust {
		steps = append(steps, "run `agentflow trust`")
	}
	return strings.Join(steps, " and ")
}

// Outside reports whether the target is a file outside the project.
func (d Denied) Outside() bool {
	return d.Action != ActionConnect && (strings.HasPrefix(d.Target, "/") || strings.HasPrefix(d.Target, "~"))
}

// Lines describes each denial and its remedy to the operator. omitted counts those that the list leaves out.
func Lines(list []Denied, omitted int) (lines []string) {
	for _, d := range list {
		lines = append(lines, strings.TrimSuffix(d.String()+"; "+d.Remedy(), "; "))
	}
	if omitted > 0 {
		lines = append(lines, fmt.Sprintf("at least %d more", omitted))
	}
	return lines
}

// Shared is Lines for a task, which other people and workers read. Files outside the project are only
// counted, since their names say what the operator has. Flags are left out where the manifest can do
// the same, since their paths start at the operator's folder.
func Shared(list []Denied, omitted int, run string) []string {
	var named []Denied
	outside := 0
	for _, d := range list {
		if d.Outside() {
			outside++
			continue
		}
		if len(d.Fixes) > 1 {
			d.Fixes = d.Fixes[len(d.Fixes)-1:]
		}
		// The reason may quote a finding, with its paths.
		if strings.Contains(d.Unfixable, "/") {
			d.Unfixable = "see why with: agentflow runs show " + run
		}
		named = append(named, d)
	}
	lines := Lines(named, omitted)
	if outside > 0 {
		files := cmp.Or(map[int]string{1: "1 file"}[outside], fmt.Sprint(outside, " files"))
		lines = append(lines, files+" outside the project; see: agentflow runs show "+run)
	}
	return lines
}
