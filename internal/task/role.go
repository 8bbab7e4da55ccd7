package task

// A Role is what a run is there to do. Other packages act on a role's Traits, so a
// new role needs only a row in roles. Instructions of its own go into the launcher's brief.
type Role string

// The roles.
const (
	RoleWriter    Role = "writer"
	RoleReviewer  Role = "reviewer"
	RolePlanner   Role = "planner"
	RoleDiagnosis Role = "diagnosis"
)

// Traits say how a run in one role is confined and judged.
type Traits struct {
	// Selectable: a manifest may choose the role. Otherwise only the task graph gives it.
	Selectable bool
	// Writes: the worker gets the write paths. Its task closes only on a change that checks have proved.
	Writes bool
	// RunsChecks: the manifest's checks run after the worker.
	RunsChecks bool
	// SeesWork: the worker is given the work of the tasks that its own task waits for.
	SeesWork bool
	// NeedsVerdict: the worker must approve that work or report findings. Whoever wrote the work may not be the worker.
	NeedsVerdict bool
	// Proposes: the tasks that the worker proposes are its result, and count as its report.
	Proposes bool
	// Plans: if the task is a goal, the proposed tasks are filed below it.
	Plans bool
}

var roles = []struct {
	Role
	Traits
}{
	{RoleWriter, Traits{Selectable: true, Writes: true, RunsChecks: true}},
	{RoleReviewer, Traits{Selectable: true, RunsChecks: true, SeesWork: true, NeedsVerdict: true}},
	{RolePlanner, Traits{Selectable: true, Proposes: true, Plans: true}},
	{RoleDiagnosis, Traits{SeesWork: true, Proposes: true}},
}

// Traits returns the role's traits. An unknown role may write nothing, and must pass the checks.
func (r Role) Traits() Traits {
	for _, known := range roles {
		if known.Role == r {
			return known.Traits
		}
	}
	return Traits{RunsChecks: true}
}

// SelectableRoles returns the names of the roles that a manifest may choose.
func SelectableRoles() (names []string) {
	for _, known := range roles {
		if known.Selectable {
			names = append(names, string(known.Role))
		}
	}
	return names
}
