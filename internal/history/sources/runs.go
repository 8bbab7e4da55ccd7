package sources

import (
	"cmp"
	"encoding/base64"

	"agentflow/internal/base/state"
	"agentflow/internal/run"
)

func listRuns(l *lister, root string) {
	l.folders(root+"/"+state.RunsDir, func(dir, name string) { l.add(dir+"/journal.jsonl", runID(name)) })
}

type runRecord struct {
	version                                int
	event, state, status, workspace, bytes string
}

func readRun(s *Session, d *decoder) {
	var r runRecord
	d.records(func() { r.parse(d) }, func() {
		switch {
		case r.version != run.Version:
			s.mark(UnknownRecord)
		case r.event == "started":
			exact, _ := base64.StdEncoding.DecodeString(r.bytes)
			s.setWorkspace(cmp.Or(string(exact), r.workspace))
			s.State = CutOff
		case r.event == "recovered" && r.status == "closed":
			s.State = Complete
		case r.event != "ended":
		case r.state == "done", r.state == "blocked":
			s.State = Complete
		case r.state == "failed", r.state == "refused":
			s.State = Failed
		}
	})
}

func (r *runRecord) parse(d *decoder) {
	*r = runRecord{}
	for key := range d.fields() {
		switch string(key) {
		case "version":
			r.version = d.number()
		case "event":
			r.event = d.word()
		case "data":
			for key := range d.fields() {
				switch string(key) {
				case "state":
					r.state = d.word()
				case "status":
					r.status = d.word()
				case "workspace":
					r.workspace = d.text()
				case "workspace_bytes":
					r.bytes = d.text()
				}
			}
		}
	}
}
