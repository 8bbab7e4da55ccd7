// Package inplace supports a worker that writes in the user's own folder. It locks the write paths,
// backs up what the worker may overwrite, and restores that backup.
//
// A [Lock] lets processes that write overlapping paths do so one after another, in the order in
// which they asked. Each request is a ticket: a locked file in the queue's folder. A process waits
// only for the tickets that were there before its own, and takes all of its paths at once. So no
// process starves, and no two deadlock. The kernel frees the lock of a process that is killed.
//
// A [Backup] is a size-limited copy in the run's folder. It keeps content, permissions,
// modification times and links. It does not keep owners, hard links or extended attributes. It
// survives a killed launcher, but is not synced, so after a power cut a copy may be damaged. A copy
// whose digest is wrong is not used. When the run ends, the backup is sealed: it is reduced to the
// files that the run changed.
package inplace
