// Package workspace decides which files of a workspace a worker must not read or change, and finds
// what the worker changed. It only uses the file system, and runs no other program.
//
// Before a run, [Take] (survey.go) walks the workspace and returns a [Survey], which the sandbox
// then enforces. surveyor.read classifies each entry, and surveyor.record adds it to the lists:
//   - A hidden file cannot be read. A file is hidden if [Rules].Judge says so from its name, its
//     content and whether Git tracks it (survey_content.go), if it is a hard link to a hidden file
//     (survey_links.go), if [Private] says so, or if it is a socket or a named pipe. A folder that
//     cannot be listed is hidden too.
//   - A protected file can be read but not changed. A file is protected if it is a control
//     file, meaning one that programs on the host execute or take instructions from ([Control],
//     in control.go), or if [Rules].Protect names it. So is a folder that Git would take for a
//     repository.
//
// Both rules also cover the target of a link. predict.go applies them to paths that do not exist
// yet.
//
// [Boundary.Snapshot] (snapshot.go) records the state of the writable paths. After the run,
// [Snapshot.Sweep] (sweep.go) removes the control files that the worker created, and
// [Snapshot.Changed] lists the files that it changed.
//
// The subpackages provide a task's Git worktree (worktree), locks and backups for a run in place
// (inplace), diffs (diff), the rules about secret files (hiding), and the store of swept files (quarantine).
package workspace
