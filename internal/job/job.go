// Package job holds what preflight has checked, in the form that the launcher
// needs, and turns it into sandbox specs. It does no checking of its own.
//
// A Job is read-only once preflight has returned it, so what runs is what was checked.
// TestTheJobIsReadOnly fails if a package other than preflight assigns to a field of these types.
package job

import (
	"crypto/sha256"

	"agentflow/assets"
	"agentflow/internal/git"
	"agentflow/internal/network/hosts"
	"agentflow/internal/run/contract"
	"agentflow/internal/task"
	"agentflow/internal/toolchain"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/policies"
	"agentflow/sandbox"
)

// A Project is a workspace and the operator's folders.
type Project struct {
	// Workspace, State and Config are real paths.
	Workspace, State, Config string
	// Dir is the operator's working folder.
	Dir string
	// Manifest is the manifest's path, or "" if there is none.
	Manifest string
	// Repo is nil for a plain folder.
	Repo *git.Repo
}

// A Job is one checked launch.
type Job struct {
	Project
	Backend sandbox.Backend
	// Runtime is the absolute path of the oci back end's program.
	Runtime string
	// Image is nil if the worker runs on the host's system folders.
	Image *Image
	Role  task.Role
	// Class groups similar runs, so that their usage can be compared.
	Class   string
	Command []string
	// Programs must be able to run inside the sandbox. The command's program comes first.
	Programs []string
	// Start is where the worker starts, relative to the workspace.
	Start  string
	Checks []string
	// CommitMessage is as in the manifest.
	CommitMessage string
	// Variables are those that the manifest sets, as NAME=value. They are no secrets.
	Variables []string
	// HomeLinks is for sandbox.Box.LinkInHome.
	HomeLinks map[string]string
	// WorkerEnv and CheckEnv are whole environments.
	WorkerEnv, CheckEnv []string

	// Outside holds the rules for everything beyond the workspace.
	Outside []sandbox.Rule
	// Checkout holds the rules for the user's checkout. They apply only when the worker is in a worktree.
	Checkout []sandbox.Rule
	// CheckoutMounts are the workspace's readable paths that a worktree may lack.
	CheckoutMounts []string
	// RepoReads are the repository's readable paths outside the workspace, relative to the repository's top.
	RepoReads []string
	// SharedDependencies are those dependency folders in RepoReads that lie in the folders above the
	// workspace. What a worker writes there is thrown away.
	SharedDependencies []string
	// Settings are the manifest and the lock file. Inputs are the files that are handed to the worker.
	Settings, Inputs []File
	// Gate holds the verified assets, and is nil without a manifest. Skills are the assets that the manifest requires.
	Gate   *assets.Admission
	Skills []Skill

	// Agent is nil for a plain command.
	Agent      *Agent
	Network    hosts.List
	Toolchains []toolchain.Setup
	// LocalServers is as in sandbox.Spec.
	LocalServers bool

	// The paths in the Contract are relative to the workspace.
	contract.Contract
	Attempts int
	Limits   policies.Limits
	// PolicyDigest is the digest of the policy that the job was checked against.
	PolicyDigest string

	// Place is the user's own checkout.
	Place *Place
	BoundaryRules
}

// BoundaryRules say what is hidden, protected and writable in any copy of the
// workspace. Preflight implements them.
type BoundaryRules interface {
	// Hides reports whether its name alone would hide an untracked entry, which need not exist. It is
	// true for a.pem and .env.test, although a certificate and a tracked fixture are shown.
	Hides(rel string, folder bool) bool
	// HidesVersion reports whether a version of a file in Git's history is hidden. rel is the file's
	// path, and the folders above it count too. content is called only if the path does not decide.
	// It knows nothing of the files on disk, so the caller must also leave out what Place.Hidden lists.
	HidesVersion(rel string, content func() ([]byte, error)) bool
	// HideKey is equal for two jobs only if HidesVersion gives the same answers for both.
	HideKey() string
	// Judge returns the hide patterns and the rules about content.
	Judge() *hiding.Judge
	// Inspector judges single files in the copy of the workspace at root, as a survey would.
	Inspector(root string) *workspace.Inspector
	// SurveyOutside finds what is hidden in a readable folder outside the workspace. It does not
	// enter the absolute paths in skip.
	SurveyOutside(dir string, skip ...string) (*workspace.Survey, error)
	// ReadSurveys returns the surveys of the read paths outside the workspace.
	ReadSurveys() []*workspace.Survey
	// WorktreePlace checks the copy of the workspace at root, which is in a worktree.
	// protect names further paths that the worker may not write.
	WorktreePlace(root string, protect []string) (*Place, error)
}

// A File is a verified file. Its path is absolute only outside the workspace.
type File struct {
	Path string
	Size int64
	Sum  [sha256.Size]byte
}

// A Skill is a verified skill. Path is relative to the workspace.
type Skill struct{ Name, Path string }

// Assets returns the verified assets.
func (j *Job) Assets() []assets.Asset {
	if j.Gate == nil {
		return nil
	}
	return j.Gate.Assets
}

// HostPorts lists the allowed ports of this machine's loopback, which clients
// reach without asking the proxy.
func (j *Job) HostPorts() (ports []int) {
	for _, entry := range j.Network {
		if port, local := entry.LocalPort(); local {
			ports = append(ports, port)
		}
	}
	return ports
}

// NetworkEntries lists the allowed hosts as a manifest spells them.
func (j *Job) NetworkEntries() []string {
	entries := make([]string, len(j.Network))
	for i, entry := range j.Network {
		entries[i] = entry.String()
	}
	return entries
}
