// Package lockfile reads and writes agentflow.lock. Anyone who can commit can write that file, so
// its entries are only requests. This package checks the file's format. The package assets decides
// which entries to trust.
package lockfile

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/filetree"
)

// Name is the lock file's name at the root of a project.
const Name = "agentflow.lock"

// A Lock is a decoded lock file. No path is both pinned and approved, and no path appears twice in
// one list. Skills holds the pins.
type Lock struct {
	Skills    []Entry    `yaml:"skills,omitempty"`
	Sources   []Source   `yaml:"sources,omitempty"`
	Approvals []Approval `yaml:"approvals,omitempty"`
	Keys      []Key      `yaml:"keys,omitempty"`
	// ReceiptKeys are apart from Keys, so that a key which signs unattended can approve no asset.
	ReceiptKeys []ReceiptKey `yaml:"receipt_keys,omitempty"`
	Revoked     []Revocation `yaml:"revoked,omitempty"`
}

// An Entry gives an asset's path and the digest that its content must have. An Entry that is not
// part of an Approval or a Source is a pin.
type Entry struct {
	Name string `yaml:"name" json:"name"`
	// Path is relative to the workspace, slash-separated and inside it.
	Path   string          `yaml:"path" json:"path"`
	Digest filetree.Digest `yaml:"digest" json:"digest"`
	// Line is where the entry starts in the lock file.
	Line int `yaml:"-" json:"-"`
}

// An Origin is where an asset came from. It is empty for the project's own assets.
type Origin struct {
	Source   string `yaml:"source,omitempty" json:"source"`
	Revision string `yaml:"revision,omitempty" json:"revision"`
}

// Display formats the origin for display. A folder of a Git repository is written as
// URL#REV:SUBDIR, which `assets add` accepts.
func (o Origin) Display() string {
	if repository, folder, ok := strings.Cut(o.Source, "#:"); ok {
		return repository + "#" + o.Revision + ":" + folder
	}
	return strings.TrimSpace(o.Source + " " + o.Revision)
}

// A Source records what was fetched. It grants nothing.
type Source struct {
	Entry  `yaml:",inline"`
	Origin `yaml:",inline"`
}

// An Approval is a reviewer's signed statement that one asset's content and capabilities are
// acceptable.
type Approval struct {
	Entry        `yaml:",inline"`
	Kind         string `yaml:"kind" json:"kind"`
	Origin       `yaml:",inline"`
	EntryPoint   string    `yaml:"entry" json:"entry"`
	Reviewer     string    `yaml:"reviewer" json:"reviewer"`
	Time         time.Time `yaml:"time" json:"time"`
	Capabilities []string  `yaml:"capabilities" json:"capabilities"`
	// Key is the id of the key that made Signature.
	Key       string `yaml:"key" json:"-"`
	Signature string `yaml:"signature" json:"-"`
}

// PayloadType is the DSSE type of an approval.
const PayloadType = "application/vnd.agentflow.approval.v1+json"

// Payload returns the bytes that are signed. They are built from the approval's readable fields, so
// what a person sees in the file cannot differ from what was signed.
func (a Approval) Payload() []byte {
	a.Time, a.Capabilities = a.Time.UTC(), append([]string{}, a.Capabilities...)
	payload, _ := json.Marshal(a) // Only a year past 9999 fails, and nothing signs an empty payload.
	return payload
}

// A Key is a reviewer's public key, as base64 of its DER form.
type Key struct {
	Reviewer string `yaml:"reviewer"`
	Public   string `yaml:"public"`
	Line     int    `yaml:"-"`
}

// A ReceiptKey is the public key with which one machine signs receipts, as base64 of its DER form.
type ReceiptKey struct {
	Name   string `yaml:"name"`
	Public string `yaml:"public"`
	Line   int    `yaml:"-"`
}

// A Revocation blocks an asset's content by its digest, or a key by its id.
type Revocation struct {
	Digest filetree.Digest `yaml:"digest"`
	// Name and Reason are only for display.
	Name   string `yaml:"name,omitempty"`
	Reason string `yaml:"reason,omitempty"`
	Line   int    `yaml:"-"`
}

func (e Entry) entry() Entry { return e }

type located interface{ entry() Entry }

// ByPath returns a map from each entry's path to that entry in list.
func ByPath[T located](list []T) map[string]*T {
	index := make(map[string]*T, len(list))
	for i, e := range list {
		index[e.entry().Path] = &list[i]
	}
	return index
}

func without[T located](list []T, path string) []T {
	return slices.DeleteFunc(list, func(e T) bool { return e.entry().Path == path })
}

// Pin records e in place of any pin or approval at its path.
func (l *Lock) Pin(e Entry) {
	l.Skills, l.Approvals = append(without(l.Skills, e.Path), e), without(l.Approvals, e.Path)
}

// Approve records a and its key, in place of any pin or approval at its path.
func (l *Lock) Approve(a Approval, public string) {
	l.Skills, l.Approvals = without(l.Skills, a.Path), append(without(l.Approvals, a.Path), a)
	if !slices.ContainsFunc(l.Keys, func(k Key) bool { return k.Reviewer == a.Reviewer && k.Public == public }) {
		l.Keys = append(l.Keys, Key{Reviewer: a.Reviewer, Public: public})
	}
}

// Fetched records s in place of any source at its path. An earlier approval stays, so that a review
// can compare the update with it.
func (l *Lock) Fetched(s Source) { l.Sources = append(without(l.Sources, s.Path), s) }
