package report

// An Entry is a finding or a task that a run accepted from its worker, as the
// journal and the result hold it.
type Entry struct {
	// ID is what it is filed under. A run without a task gives it none.
	ID      string    `json:"id,omitempty"`
	Finding *Defect   `json:"finding,omitempty"`
	Task    *Proposal `json:"task,omitempty"`
	// Commit is the one that the reviewer was given of Finding.About.
	Commit string `json:"commit,omitempty"`
	// Parent is set for a task that is filed below the goal that was planned.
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
