// Package sources finds the sessions that agent CLIs, VS Code and agentflow have left on disk, and
// reads their structure. It never writes. A provider is the program that wrote a session, and each
// provider's reader has its own file.
//
// No text of a session leaves this package, with two exceptions that are for display and must not
// be stored: File.Path, whose folder name may contain the workspace's path, and Session.Workspace.
// Everything else is a number, a digest, a constant of this package or an id of a fixed form.
package sources

import (
	"time"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
)

// The providers.
const (
	Claude    = catalog.Claude
	Codex     = catalog.Codex
	Copilot   = catalog.Copilot
	VSCode    = catalog.VSCode
	Agentflow = "agentflow"
)

// Providers returns the name of every provider whose sessions can be read. An
// agent in the catalogue that has no reader here is not among them.
func Providers() (names []string) {
	for _, agent := range catalog.All() {
		if _, ok := formatOf(agent.Name); ok {
			names = append(names, agent.Name)
		}
	}
	return append(names, Agentflow)
}

// A File is what a session's file name and a stat say about it.
type File struct {
	Provider string
	// ID is the provider's id for the session. For a Claude sub-agent it is SESSION/AGENT.
	ID string
	// Locator is PROVIDER:ID. Further files with that id get ~2, ~3 and so on.
	Locator string
	// Path must not be stored.
	Path string
	// Stamp holds the size and the times. While it is unchanged, Scan returns the same result.
	Stamp fsutil.Stamp
}

// Modified is when the file was last written.
func (f File) Modified() time.Time { return time.Unix(0, f.Stamp.Modified) }

// A Session is the structure of one file.
type Session struct {
	// File has the stamp from just before the file was read.
	File
	// Workspace is an absolute path, a remote folder's URI, or empty. It must not be stored.
	Workspace string
	// Fingerprint is the SHA-256 of the content in hex, or empty if it was not read.
	Fingerprint string
	State       State
	// Parent is the locator of the session that started this one, or empty.
	Parent string
	// Marks is sorted, and empty if nothing was skipped.
	Marks []Mark
}

// A State is how a session's last turn ended.
type State string

// The states. A session that is still running reads as CutOff.
const (
	Complete State = "complete"
	CutOff   State = "cut-off"
	Failed   State = "failed"
	// Unknown: the file could not be read, or holds no turn.
	Unknown State = "unknown"
)

// A Mark says why all or part of a file was skipped.
type Mark string

// The marks.
const (
	// Torn: the file ends in the middle of a record.
	Torn Mark = "torn"
	// Damaged: an earlier line is not a record.
	Damaged Mark = "damaged"
	// LongLine: a line is longer than 16 MiB.
	LongLine Mark = "long-line"
	// UnknownRecord: a record's type or version is not one that we know.
	UnknownRecord Mark = "unknown-record"
	// Growing: the file changed while it was read.
	Growing Mark = "growing"
	// Unreadable: the file could not be opened or read. The cause may go away without changing the
	// stamp, so scan the file again next time.
	Unreadable Mark = "unreadable"
	// NotRegular: it is a link, a pipe or the like.
	NotRegular Mark = "not-regular"
	// Misnamed: the name of a file or folder is not an id. Only a Gap has this mark.
	Misnamed Mark = "misnamed"
)

// Resume returns the command that resumes the session, to be run in its workspace. VS Code has no
// such command, so for a chat Resume opens the workspace, if one is known.
func (s Session) Resume() []string {
	switch s.Provider {
	case Claude:
		return []string{"claude", "--resume", s.ID[:uuidLength]} // A sub-agent is reached through its session.
	case Codex:
		return []string{"codex", "resume", s.ID}
	case Copilot:
		return []string{"copilot", "--resume=" + s.ID}
	case Agentflow:
		return []string{"agentflow", "runs", "show", s.ID}
	}
	return openInVSCode(s.Workspace)
}
