// Package inplace serves a worker that writes the user's own folder. It locks the
// write paths, backs up what the worker may overwrite, and restores that backup.
//
// A [Lock] lets processes that write overlapping paths do so one after another,
// in the order in which they asked. A place in the queue is a locked file. A
// process waits only for the files that were there before its own, and takes all
// of its paths at once, so none starves and no two wait for each other. The kernel
// frees the lock of a process that is killed.
//
// A [Backup] is a size-limited copy in the run's folder. It keeps content,
// permissions, modification times and links. It does not keep owners, hard links
// or extended attributes. It survives a killed launcher, but is not synced: after
// a power cut a copy may be damaged. A copy whose digest is wrong is not used.
package inplace
