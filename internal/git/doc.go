// Package git is the only code that runs git. It knows nothing of tasks.
//
// Its parts are:
//   - [Repo], a checkout that [Discover] finds without running git;
//   - [Runner], which runs git commands with a fixed, safe environment;
//   - [Listing], the files of a commit, and [Revision], which reads their content;
//   - [History], which knows ancestry, and whether work has landed, even as a squash;
//   - [Objects], which reads, packs and syncs objects;
//   - [Filters], which knows the files that are stored through a filter;
//   - [Rules] and [Ignorer], which apply ignore rules as they were before a worker ran;
//   - [Repo.ConfigPaths], the files that Git's configuration makes it read or run;
//   - [Download], which fetches one revision of another repository.
//
// A worker may have written the files that git looks at. So this package runs no hook, file monitor
// or filter that Git's configuration names. Package lfs stands in for git-lfs, and files under any
// other filter appear as Git stores them. The only configured program that runs is a [Signer]'s.
// Only Download uses the network.
package git
