// Package worktree gives a task a Git worktree and a branch of its own, and commits what a worker
// left there. It runs git only through package git, so none of the user's hooks or filters runs.
//
// A series is a task together with the later tasks that amend its work. They share one branch,
// agentflow/TASK, and one worktree, both named after the first task.
//
// Callers start from a [Store], the worktrees of one repository:
//   - [Store.Open] returns a [Task], a worktree on the series' branch, which can be committed;
//   - [Store.OpenView] returns a [View], a throwaway checkout of other tasks' work;
//   - both have a [Tree], the files, into which the launcher injects files of the user's checkout;
//   - [Store.List] and [Store.Retire] describe and remove worktrees that no launch is using.
//
// [Current] tells what has become of each series' work since it was finished.
//
// The private parts are:
//   - home: the folder of a repository's worktrees, which it keeps when it is moved;
//   - slot: where a worktree belongs, its lock and its stored record;
//   - folder: the worktree's files and index, which may be sparse or hold LFS files;
//   - opener: makes, reuses or rebuilds a task's worktree;
//   - branches, locator and dependencies: find other tasks' work, and choose the base commit;
//   - joiner and screen: merge several dependencies into a base, and keep hidden files hidden in it;
//   - injections: the paths that hold something other than the branch's version for one launch;
//   - committer: turns the worker's files into a commit;
//   - inspector: finds unmerged and uncommitted work, for List and Retire.
package worktree
