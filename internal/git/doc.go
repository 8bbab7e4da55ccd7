// Package git is the only code that runs git. It knows nothing of tasks.
//
// Its parts are:
//   - [Repo], a checkout that [Discover] finds without running git;
//   - [Runner], which runs git commands with a fixed, safe environment;
//   - [Listing], the files of a commit, and [Revision], which reads their content;
//   - ancestry ([Descends]), and whether work has landed, even as a squash ([Runner.Contains]);
//   - [Rules] and [Ignorer], which apply ignore rules as they were before a worker ran;
//   - [Repo.ConfigPaths], the files that Git's configuration makes it read or run;
//   - [Download], which fetches one revision of another repository.
//
// A worker may have written the files that git looks at. So this package never runs a program that
// Git's configuration names: no hook, file monitor, filter or signer. Files under a filter, as with
// LFS, therefore appear as Git stores them. Only Download uses the network.
package git
