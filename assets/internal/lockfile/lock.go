// Package lockfile reads and writes agentflow.lock. The file comes with a clone,
// so all that it holds is a request: this package checks its form, and believes
// none of it.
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

// A Lock is a decoded lock file. No path is both pinned and approved, or twice
// in one list.
type Lock struct {
	Skills    []Entry      `yaml:"skills,omitempty"`
	Sources   []Source     `yaml:"sources,omitempty"`
	Approvals []Approval   `yaml:"approvals,omitempty"`
	Keys      []Key        `yaml:"keys,omitempty"`
	Revoked   []Revocation `yaml:"revoked,omitempty"`
}

// An Entry says where an asset is and what it must hold. Alone, it is a pin.
type Entry struct {
	Name string `yaml:"name" json:"name"`
	// Path is relative to the workspace, slash-separated and inside it.
	Path   string          `yaml:"path" json:"path"`
	Digest filetree.Digest `yaml:"digest" json:"digest"`
	// Line is where the entry starts in the lock file.
	Line int `yaml:"-" json:"-"`
}

// An Origin is where an asset came from. It is empty for a project's own.
type Origin struct {
	Source   string `yaml:"source,omitempty" json:"source"`
	Revision string `yaml:"revision,omitempty" json:"revision"`
}

// Spelled is the origin for a person to read. A folder of a repository is
// spelled as assets add takes it.
func (o Origin) Spelled() string {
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

// An Approval is a reviewer's signed word on one asset.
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

// Payload returns the bytes that are signed. They are made from the fields that
// a person reads in the file, so that the two cannot differ.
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

// A Revocation bars content by its digest, or a reviewer's key by its id.
type Revocation struct {
	Digest filetree.Digest `yaml:"digest"`
	// Name and Reason are for people.
	Name   string `yaml:"name,omitempty"`
	Reason string `yaml:"reason,omitempty"`
	Line   int    `yaml:"-"`
}

func (e Entry) entry() Entry { return e }

type located interface{ entry() Entry }

// ByPath indexes a list.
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

// Fetched records s. An earlier approval stays, as what an update is compared with.
func (l *Lock) Fetched(s Source) { l.Sources = append(without(l.Sources, s.Path), s) }
