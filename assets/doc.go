// Package assets is the asset gate: it decides which of a workspace's assets a worker may load. An
// asset is a file or folder that an agent loads, such as a skill or a settings file.
//
// A [Gate] compares three things: the files on disk, the entries of the lock file, and the keys and
// revocations of the operator, who is the person running agentflow. The lock file accepts an asset
// in one of two ways. A pin records the asset's digest, and is enough only for the project's own
// skills that hold nothing but instructions. An approval adds the asset's capabilities and a
// reviewer's signature.
//
// The main parts are:
//   - [Gate.Verify] checks the assets for a launch, and returns an [Admission].
//   - [Gate.Review], [Gate.Pin], [Gate.Approve] and [Gate.Revoke] let the operator accept or reject
//     an asset.
//   - [Gate.Fetch] and [Gate.Add] bring an asset into the workspace.
//   - [Sum] computes the digest by which the lock file identifies an asset. A digest shows that
//     bytes are unchanged, not that they are safe.
//
// Capabilities are checked only when an asset is admitted. An admitted asset shares the worker's
// sandbox, and only the sandbox limits what the asset can do.
package assets
