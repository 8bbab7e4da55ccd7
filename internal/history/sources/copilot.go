package sources

import (
	"slices"
	"strings"
)

func listCopilot(l *lister, root string) {
	l.folders(root+"/session-state", func(dir, name string) { l.add(dir+"/events.jsonl", uuid(name)) })
}

type copilotRecord struct {
	kind, cwd string
	// ofAgent marks a sub-agent's events, which share its parent's file.
	ofAgent bool
}

func readCopilot(s *Session, d *decoder) {
	var r copilotRecord
	ending := Unknown // The state that the session gets if a shutdown comes next.
	d.records(func() { r.parse(d) }, func() {
		switch family, _, _ := strings.Cut(r.kind, "."); {
		case !slices.Contains(copilotFamilies, family):
			s.mark(UnknownRecord)
		case r.ofAgent:
		case r.kind == "session.start":
			s.setWorkspace(r.cwd)
		case r.kind == "user.message":
			s.State, ending = CutOff, Complete
		case r.kind == "abort":
			s.State, ending = CutOff, CutOff
		case r.kind == "session.error":
			s.State, ending = Failed, Failed
		case r.kind == "session.resume":
			ending = s.State // Opening and closing a killed session finishes nothing.
		case r.kind == "session.shutdown":
			s.State = ending
		}
	})
}

func (r *copilotRecord) parse(d *decoder) {
	*r = copilotRecord{}
	for key := range d.fields() {
		switch string(key) {
		case "type":
			r.kind = d.word()
		case "agentId":
			r.ofAgent = d.isSet()
		case "data":
			d.field(func() { r.cwd = d.text() }, "context", "cwd")
		}
	}
}

var copilotFamilies = []string{
	"session", "user", "assistant", "tool", "system", "model", "subagent", "abort", "hook", "skill", "permission",
	"command", "elicitation", "exit_plan_mode", "external_tool", "user_input",
}
