// Package confine is PID 1 of a Linux sandbox. It builds the root and the
// network, gives up every privilege, and then serves the launcher.
//
// The mounts are the file boundary. Landlock repeats it, and closes what mounts
// leave open: reopening inherited descriptors, and writing to pipes and sockets
// in read-only folders.
package confine

import (
	"errors"
	"syscall"

	"agentflow/sandbox/internal/bundle"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/wire"
)

// Setup is the launcher's first message.
type Setup struct {
	Steps     []mounts.Step
	Processes int
	// Ports are opened on the new loopback. Their listeners are sent one by one, after the Failure.
	Ports []int
	// Gateway asks for one more message after the listeners. It brings the UDP socket for DNS queries. If
	// there are StandIns, which are address prefixes, it also brings a connection on which to ask for TCP
	// sockets, and if possible a socket that sees connection attempts.
	Gateway  bool     `json:",omitempty"`
	StandIns []string `json:",omitempty"`
	// Container is set for the oci back end. It is sent first and by itself, so
	// that no other launch pays for reflecting on the types of a bundle.
	Container *Container `json:"-"`
	// GVisor is set if commands run on its kernel, and not the host's.
	GVisor bool `json:",omitempty"`
}

// A Container says how a runtime is to run the steps.
type Container struct {
	Bundle bundle.Bundle
	// Folder is made for the bundle. Image, if set, is shown beneath the steps.
	Folder, Image wire.Raw
	// Command starts with the runtime's absolute path.
	Command []wire.Raw
}

// OwnThreads is the allowance for the init, whose threads the kernel counts
// with the worker's.
const OwnThreads = 12

// The stages of the set-up, which a Failure names.
const (
	StageNamespaces = "create namespaces"
	StageRoot       = "build the root"
	StageProc       = "mount /proc"
	StageMount      = "mount"
	StageOverlay    = "mount an overlay"
	StageImage      = "check the image"
	StageNetwork    = "set up loopback"
	StageRuntime    = "start the container"
	StageLandlock   = "apply Landlock"
	StagePrivileges = "drop privileges"
	StageSeccomp    = "apply seccomp"
)

// A Failure answers a Setup. Its Stage is empty when the sandbox is ready.
type Failure struct {
	Stage string
	Errno syscall.Errno
	Text  string
}

func (f Failure) Error() string { return f.Stage + ": " + f.Text }

// Failed describes an error at one stage, or returns nil.
func Failed(stage string, err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return Failure{Stage: stage, Errno: errno, Text: err.Error()}
}
