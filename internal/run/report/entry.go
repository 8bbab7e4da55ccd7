package report

// An Entry is a finding or a proposed task that a run accepted from its worker, as the journal and
// the result store it.
type Entry struct {
	// ID is the entry's id in the tracker. It is empty if the run has no task, since nothing is
	// filed then.
	ID      string    `json:"id,omitempty"`
	Finding *Defect   `json:"finding,omitempty"`
	Task    *Proposal `json:"task,omitempty"`
	// Commit is the commit of the task Finding.About that the reviewer was given.
	Commit string `json:"commit,omitempty"`
	// Parent is set if a proposed task is filed as a child of the goal that was planned.
	Parent string `json:"parent,omitempty"`
}

// Kind returns Finding or Task.
func (e Entry) Kind() string {
	if e.Finding != nil {
		return Finding
	}
	return Task
}

// Title returns the title of the finding or the task.
func (e Entry) Title() string {
	if e.Finding != nil {
		return e.Finding.Title
	}
	return e.Task.Title
}

// CountFindings counts the findings among entries.
func CountFindings(entries []Entry) (n int) {
	for _, e := range entries {
		if e.Finding != nil {
			n++
		}
	}
	return n
}
