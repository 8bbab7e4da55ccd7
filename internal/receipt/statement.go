// Package receipt writes and reads receipts. A receipt is a signed in-toto statement, in a DSSE
// envelope, that says what one run proved about one Git tree. It travels as a trailer of a commit's
// message.
//
// A receipt that opens was signed by the key that it names. This package does not decide whether
// that key is trusted.
package receipt

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"agentflow/internal/git"
)

// PredicateType names the format of a receipt's predicate. It ends with the format's version.
const PredicateType = predicateFamily + "v1"

const predicateFamily = "urn:agentflow:receipt:"

// A Verdict is what a run concluded about a tree.
type Verdict string

// The verdicts.
const (
	// Proved: a writer's task was closed on the tree.
	Proved Verdict = "proved"
	// Approved and Findings: a reviewer was given the tree, and approved it or reported findings.
	Approved Verdict = "approved"
	Findings Verdict = "findings"
)

// A Tree is the subject of a receipt.
type Tree struct {
	// ID is Git's id of the tree.
	ID string
	// SHA256 is the hexadecimal SHA-256 of what `git cat-file tree ID` prints. cosign checks only this.
	SHA256 string
}

// TreeOf returns the Tree whose object has this id and content.
func TreeOf(id string, content []byte) Tree {
	sum := sha256.Sum256(content)
	return Tree{ID: id, SHA256: hex.EncodeToString(sum[:])}
}

// A Predicate is what a receipt says about its tree. Digests start with "sha256:".
type Predicate struct {
	Verdict Verdict `json:"verdict"`
	// Repository is what RepositoryOf returned for Base.
	Repository string `json:"repository,omitempty"`
	// Base is the commit that the work started from, and BaseTree is its tree.
	Base     string    `json:"base"`
	BaseTree string    `json:"baseTree"`
	Task     string    `json:"task"`
	Run      string    `json:"run"`
	Actor    string    `json:"actor"`
	Time     time.Time `json:"time"`
	// Attempts are the trees of the earlier runs' commits that the proved tree builds on, and that no
	// receipt proves. Such a run failed, or its commit was rebased since. A tree may be listed twice.
	Attempts []string `json:"attempts,omitempty"`
	// Others are the trees of the other first-parent commits after Base, such as a person's commit or
	// the work that a correction amends. The receipt does not cover them.
	Others []string `json:"others,omitempty"`
	// Merges are the commits with which the launcher merged the task's dependencies, before the work began.
	// The work has resolved any conflict in them. Joined are the trees of the commits that were merged.
	Merges []string `json:"merges,omitempty"`
	Joined []string `json:"joined,omitempty"`

	// Manifest, Policy and Lock are digests of those files. Lock is empty if the project has none.
	Manifest string  `json:"manifest,omitempty"`
	Policy   string  `json:"policy"`
	Lock     string  `json:"lock,omitempty"`
	Assets   []Asset `json:"assets,omitempty"`

	Agent   Agent   `json:"agent"`
	Sandbox Sandbox `json:"sandbox"`
	// Hosts holds each HOST:PORT that the worker or a check reached.
	Hosts  []string `json:"hosts"`
	Checks []Check  `json:"checks"`
	// Omitted counts the entries that did not fit into a list, by the list's name in JSON.
	Omitted map[string]int `json:"omitted,omitempty"`

	// Key is the public key that signed, as base64 DER. Sign sets it.
	Key string `json:"key"`
}

// An Asset is a skill, a plugin or a setting that the worker could use.
type Asset struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// An Agent is the worker. Its Name is "command" if the worker was not an agent's CLI. Model is empty
// if the CLI chose the model.
type Agent struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Model   string `json:"model,omitempty"`
}

// A Sandbox is how the worker was confined. Probe is the probe's verdict, and Image the digest of
// the container image, if there was one.
type Sandbox struct {
	Backend string `json:"backend"`
	Probe   string `json:"probe"`
	Image   string `json:"image,omitempty"`
}

// A Check is one of the manifest's checks that was run.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
}

// validate returns why a statement cannot be a receipt, or nil.
func validate(tree Tree, p Predicate) error {
	sum, err := hex.DecodeString(tree.SHA256)
	switch {
	case !git.IsID(tree.ID) || err != nil || len(sum) != sha256.Size:
		return errors.New("it names no tree")
	case !slices.Contains([]Verdict{Proved, Approved, Findings}, p.Verdict):
		return errors.New("it has no verdict")
	case !git.IsID(p.Base) || p.Task == "" || p.Run == "":
		return errors.New("it lacks its base, its task or its run")
	case slices.ContainsFunc(slices.Concat(p.Attempts, p.Others, p.Merges, p.Joined), func(id string) bool { return !git.IsID(id) }):
		return errors.New("one of its earlier trees has no id")
	}
	return nil
}
