package status

import (
	"context"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/beads"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/quarantine"
	"agentflow/preflight"
)

// parallelProjects is how many projects are read at once, so that a slow store does not hold up the rest.
const parallelProjects = 4

// A Project is another project whose tasks were read.
type Project struct {
	Workspace string `json:"workspace"`
	Closed    int    `json:"closed"`
	Total     int    `json:"total"`
}

// A visit is the reading of one known project.
type visit struct {
	*knownProject
	project swept.Project
	// status collects the project's entries and tasks.
	status *Status
	// gone says what is missing, if the folder or its store is.
	gone string
	// tracker is nil unless the tasks are to be read. tasks is what it listed, and read says that all went well.
	tracker *beads.Tracker
	tasks   []task.Task
	read    bool
	// beadsDir is the project's store, if a command in its folder would not find that.
	beadsDir string
}

// readProjects adds the entries and the tasks of every project that has run on this machine. A
// project that cannot be read gets an entry that says so. The assets of the workspace here have
// been read already.
func (s *Status) readProjects(ctx context.Context, o Options, here string, inQuarantine []quarantine.Item, now time.Time) error {
	known, err := knownProjects(o.StateDir)
	s.addUnknown("The list of projects", err)
	cleared, err := loadCleared(o.StateDir)
	s.addUnknown("The list of cleared projects", err)
	// The projects are all swept before git or bd runs for any.
	visits := make([]*visit, len(known))
	for at, p := range known {
		visits[at] = &visit{knownProject: p, status: newStatus("")}
		visits[at].open(ctx, o.Opener, mayHold(p.workspace, inQuarantine))
	}
	opened := slices.DeleteFunc(slices.Clone(visits), func(v *visit) bool { return v.project.Project == nil })
	// Of several folders that share a store, one in which tasks have run is read.
	slices.SortStableFunc(opened, func(a, b *visit) int { return min(len(b.taskRuns), 1) - min(len(a.taskRuns), 1) })
	var reading sync.WaitGroup
	slots, stores, workspaces := make(chan struct{}, parallelProjects), map[[2]string]bool{}, map[string]bool{here: true}
	for _, v := range opened {
		if workspace := v.project.Workspace(); !workspaces[workspace] && mayHold(workspace, inQuarantine) {
			workspaces[workspace] = true
			v.status.readAssets(v.project.Project)
		}
		if v.chooseStore(stores) {
			slots <- struct{}{}
			reading.Go(func() {
				v.readTasks(ctx, now)
				<-slots
			})
		}
	}
	reading.Wait()
	s.addVisits(visits, cleared)
	return ctx.Err()
}

const noStoreFound = "no Beads store was found for it"

// open sweeps the project's dead runs and sets project, if there are tasks or suspect assets to read.
func (v *visit) open(ctx context.Context, opener swept.Opener, suspect bool) {
	info, err := os.Stat(v.workspace)
	if err == nil {
		_, err = beads.FindStore(v.workspace)
	}
	switch {
	case info == nil && fsutil.Absent(err), info != nil && !info.IsDir():
		v.gone = "its folder was moved or deleted"
	case info != nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		// Whoever owns the folder now could have chosen its Git and Beads settings.
		v.gone = "its folder belongs to another user"
	case finding.Has(err, finding.BeadsStoreMissing) && v.store == "" && !suspect:
		v.gone = noStoreFound
	default:
		v.project, err = opener.Project(ctx, preflight.Request{Dir: v.workspace})
		// `agentflow wait` runs in folders that cannot be a project, such as HOME.
		if len(v.taskRuns) > 0 || !finding.Has(err, finding.WorkspaceUnsafe) {
			v.status.addUnknown("The project", err)
		}
	}
}

// chooseStore sets the tracker, and reports whether it is to be read. taken holds the pairs of a
// store and a repository that other visits read.
func (v *visit) chooseStore(taken map[[2]string]bool) bool {
	workspace := v.project.Workspace()
	v.tracker = v.project.Tracker().UseStore(workspace, v.store)
	store, err := v.tracker.Store()
	if finding.Has(err, finding.BeadsStoreMissing) && store == "" {
		v.gone = noStoreFound
		return false
	}
	if nearest, _ := beads.FindStore(workspace); store != nearest {
		v.beadsDir = store
	}
	key := [2]string{store}
	if repo, _ := git.Discover(workspace); repo != nil { // Opening the project has reported an error.
		key[1] = repo.CommonDir
	}
	first := !taken[key]
	taken[key] = true
	return first
}

func (v *visit) readTasks(ctx context.Context, now time.Time) {
	var err error
	if v.tasks, err = v.tracker.Tasks(ctx); err == nil {
		err = v.status.addGraph(ctx, v.tasks, checkoutOf(v.project), now)
	}
	v.status.addUnknown("The project's tasks", err)
	v.read = err == nil
}

// addVisits adds what each visit found, and an entry for each project with tasks that is gone. A
// project is not gone if a store that was read names one of its runs, as after a move.
func (s *Status) addVisits(visits []*visit, cleared clearedProjects) {
	recorded := map[string]bool{}
	for _, v := range visits {
		for _, t := range v.tasks {
			last, _ := t.State()
			recorded[t.Evidence.Run], recorded[last.Run] = true, true
		}
	}
	for _, v := range visits {
		s.add(v)
		moved := slices.ContainsFunc(v.taskRuns, func(id string) bool { return recorded[id] })
		if v.gone == "" || len(v.taskRuns) == 0 || moved || cleared.has(v.knownProject) {
			continue
		}
		s.need(Entry{
			Kind: unknown, Project: v.workspace, Title: "The project's tasks", Owner: thisMachine, private: true,
			Reason: "tasks have run in this project, but " + v.gone + ", so they were not read",
		}, explain.Request{
			Advice:  "if the project still exists, run `agentflow status` in it; to remove this entry, run",
			Command: "agentflow status --clear " + ui.Word(v.workspace),
		})
	}
}

// inProject returns a command that runs in the project's folder and on its store. BEADS_DIR is set in a
// subshell. Left in the user's shell, it would send the commands for other projects to this store.
func (v *visit) inProject(command string) string {
	if v.beadsDir != "" {
		command = "(export BEADS_DIR=" + ui.Word(v.beadsDir) + " && " + command + ")"
	}
	return "cd " + ui.Word(v.workspace) + " && " + command
}

// add adds one project's entries, running tasks and tree, each marked with the project.
func (s *Status) add(v *visit) {
	for _, e := range v.status.Needs {
		e.Project, e.private = v.workspace, true
		if e.Command != "" {
			e.Command = v.inProject(e.Command)
		}
		s.Needs = append(s.Needs, e)
	}
	for _, a := range v.status.Running {
		a.Project, a.private = v.workspace, true
		s.Running = append(s.Running, a)
	}
	for _, t := range v.status.Tasks {
		t.Project = v.workspace
		s.Tasks = append(s.Tasks, t)
	}
	if v.read {
		s.Projects = append(s.Projects, Project{v.workspace, countClosed(v.status.Tasks), len(v.status.Tasks)})
	}
}
