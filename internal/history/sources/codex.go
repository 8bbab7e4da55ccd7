package sources

import (
	"cmp"
	"strings"
)

func listCodex(l *lister, root string) {
	listRollouts(l, root+"/sessions")
	listRollouts(l, root+"/archived_sessions")
}

func listRollouts(l *lister, dir string) {
	for _, e := range l.entries(dir) {
		path := dir + "/" + e.Name()
		if name, ok := strings.CutSuffix(e.Name(), ".jsonl"); ok {
			l.add(path, uuid(name[max(len(name)-uuidLength, 0):]))
		} else if l.isFolder(dir, e) {
			listRollouts(l, path)
		}
	}
}

type codexRecord struct {
	kind, event, cwd, parent, origin string
	failed                           bool
}

func readCodex(s *Session, d *decoder) {
	var r codexRecord
	introduced := false // A fork repeats the session_meta of its origin after its own.
	d.records(func() { r.parse(d) }, func() {
		switch r.kind {
		case "session_meta":
			if !introduced {
				s.setWorkspace(r.cwd)
				s.Parent, introduced = locator(Codex, cmp.Or(r.parent, r.origin)), true
			}
		case "event_msg":
			s.State = cmp.Or(r.state(), s.State)
		case "response_item", "turn_context", "compacted", "token_usage_record", "world_state", "dynamic_tools_updated",
			"inter_agent_communication", "inter_agent_communication_metadata", "security_risk_score", "realtime_item":
		default:
			s.mark(UnknownRecord)
		}
	})
}

func (r *codexRecord) state() State {
	switch {
	case r.event == "task_started", r.event == "turn_aborted":
		return CutOff
	case r.event != "task_complete":
		return ""
	case r.failed:
		return Failed
	}
	return Complete
}

func (r *codexRecord) parse(d *decoder) {
	*r = codexRecord{}
	for key := range d.fields() {
		switch string(key) {
		case "type":
			r.kind = d.word()
		case "payload":
			r.parsePayload(d)
		}
	}
}

func (r *codexRecord) parsePayload(d *decoder) {
	parent := func() { r.parent = cmp.Or(uuid(d.word()), r.parent) }
	for key := range d.fields() {
		switch string(key) {
		case "type":
			r.event = d.word()
		case "cwd":
			r.cwd = d.text()
		case "error":
			r.failed = d.isSet()
		case "parent_thread_id":
			parent()
		case "source":
			d.field(parent, "subagent", "thread_spawn", "parent_thread_id")
		case "forked_from_id":
			r.origin = uuid(d.word())
		}
	}
}
