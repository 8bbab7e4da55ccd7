package sources

import (
	"slices"
	"strings"
)

func listClaude(l *lister, root string) {
	l.folders(root+"/projects", func(project, _ string) {
		for _, e := range l.entries(project) {
			path := project + "/" + e.Name()
			if name, ok := strings.CutSuffix(e.Name(), ".jsonl"); ok {
				l.add(path, uuid(name))
			} else if isUUID(name) && l.isFolder(project, e) && l.hasFolder(path+"/subagents") {
				listClaudeAgents(l, path+"/subagents", name)
			}
		}
	})
}

// listClaudeAgents lists a session's sub-agents. It recurses, because a workflow keeps its agents
// in subfolders.
func listClaudeAgents(l *lister, dir, session string) {
	for _, e := range l.entries(dir) {
		path := dir + "/" + e.Name()
		switch name, ok := strings.CutSuffix(e.Name(), ".jsonl"); {
		case ok && agentID(name) != "":
			l.add(path, session+"/"+agentID(name))
		case ok && strings.HasPrefix(name, "agent-"):
			l.add(path, "")
		case l.isFolder(dir, e):
			listClaudeAgents(l, path, session)
		}
	}
}

type claudeRecord struct {
	kind, cwd, stop, opening  string
	sidechain, meta, apiError bool
	// synthetic marks an answer that the CLI wrote without the model, as it does when it opens a
	// killed session.
	synthetic bool
}

func readClaude(s *Session, d *decoder) {
	session, _, isAgent := strings.Cut(s.ID, "/")
	if isAgent {
		s.Parent = locator(Claude, session)
	}
	var r claudeRecord
	d.records(func() { r.parse(d, s.Workspace == "") }, func() {
		s.setWorkspace(r.cwd)
		switch {
		case r.kind != "assistant" && r.kind != "user":
			if !slices.Contains(claudeBookkeeping, r.kind) {
				s.mark(UnknownRecord)
			}
		case r.sidechain && !isAgent, r.kind == "user" && r.asksNothing():
		case r.apiError:
			s.State = Failed
		case r.synthetic:
		case r.stop == "end_turn", r.stop == "stop_sequence":
			s.State = Complete
		default:
			s.State = CutOff
		}
	})
}

func (r *claudeRecord) parse(d *decoder, wantCwd bool) {
	*r = claudeRecord{}
	for key := range d.fields() {
		switch string(key) {
		case "type":
			r.kind = d.word()
		case "cwd":
			if wantCwd {
				r.cwd = d.text()
			}
		case "isSidechain":
			r.sidechain = d.isTrue()
		case "isMeta", "isCompactSummary":
			r.meta = d.isTrue() || r.meta
		case "isApiErrorMessage":
			r.apiError = d.isTrue()
		case "message":
			for key := range d.fields() {
				switch string(key) {
				case "stop_reason":
					r.stop = d.word()
				case "model":
					r.synthetic = d.word() == "<synthetic>"
				case "content":
					r.opening = d.word()
				}
			}
		}
	}
}

// asksNothing reports whether a user's record expects no answer, as with /exit.
func (r *claudeRecord) asksNothing() bool {
	return r.meta || slices.ContainsFunc([]string{"<command-name>", "<local-command-", "<bash-"}, func(tag string) bool {
		return strings.HasPrefix(r.opening, tag)
	})
}

var claudeBookkeeping = []string{
	"attachment", "system", "progress", "summary", "queue-operation", "file-history-snapshot", "cost-state", "last-prompt",
	"api-request", "api-request-route", "api-request-shape", "api-request-blob", "atis-latch", "call-started", "tools-used",
	"custom-title", "ai-title", "tag", "agent-name", "agent-color", "agent-setting", "mode", "permission-mode", "pr-link",
	"attribution-snapshot", "content-replacement", "worktree-state", "file-history-delta",
}
