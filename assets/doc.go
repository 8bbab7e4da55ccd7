// Package assets decides which of a workspace's assets may reach a worker. An
// asset is a file or folder that an agent loads, such as a skill or a settings file.
//
// A [Gate] compares three things: what is on disk, what the lock file requests,
// and what the operator has granted or revoked. It also holds the operator's ways
// to change the last two. [Sum] computes the digest by which the lock file
// identifies an asset. A digest says that bytes are unchanged, not that they are safe.
//
// Capabilities are checked only when an asset is admitted. An admitted asset shares
// the worker's sandbox, and only the sandbox limits what it can do.
package assets
