// Package inplace supports a worker that writes in the user's own folder. It locks the write paths,
// backs up what the worker may overwrite, and restores that backup.
//
// A [Lock] lets processes that write overlapping paths do so one after another, in the order in
// which they asked. Each request is a ticket: a locked file in the queue's folder. A process waits
// only for the tickets that were there before its own, and takes all of its paths at once. So no
// process starves, and no two deadlock. The kernel frees the lock of a process that is killed.
//
// A [Backup] keeps content, permissions, modification times and links. It does not keep owners,
// hard links or extended attributes. A file that is in Git's HEAD, byte for byte, is not copied.
// The others are copied into a store that the workspace's runs share (store.go), whose index
// (index.go) lets a launch pass over every file that is unchanged since the last one. When the run
// ends, the backup is sealed (seal.go): the earlier content of each changed file is put into the
// run's folder.
//
// A backup survives a killed launcher, but is not synced, so after a power cut a copy may be
// damaged. A copy whose digest is wrong is not used.
package inplace
