// Package image pulls container images, and keeps them unpacked in a [Cache], by digest. An entry
// appears whole or not at all. It is stored with the signatures that its registry had, but not with
// the result of checking them, so each use verifies them again, offline.
//
// The cache is as private as the rest of the state folder, and its files are not hashed again.
// Links in an image are relative to the image's root, so code on the host must not follow them.
package image

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/ui"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
)

const platform = "linux/" + runtime.GOARCH

// An Entry is an image in the cache.
type Entry struct {
	// Reference is the reference by which the image was first pulled.
	Reference string    `json:"reference"`
	Digest    string    `json:"digest"`
	Platform  string    `json:"platform"`
	Bytes     int64     `json:"bytes"`
	Pulled    time.Time `json:"pulled"`
	// SetID counts the files that lost a set-user-id or set-group-id bit.
	SetID int `json:"setid_cleared"`
}

// Ready returns the message that the image can be used, which says how it differs from the
// publisher's.
func (e Entry) Ready() string {
	text := fmt.Sprintf("%s is ready (%s)", e.Reference, Size(e.Bytes))
	if e.SetID > 0 {
		text += fmt.Sprintf("; set-id bits were cleared on %d of its files", e.SetID)
	}
	return text
}

// A Want is a pinned image and the signatures that it must have.
type Want struct {
	Ref imageref.Ref
	// Demands must all be met, so adding one cannot weaken another.
	Demands []Demand
	// Workspace, if set, is a folder from which no credential helper is run.
	Workspace string
}

// A Demand requires a signature by any one of its Keys. A Demand without keys is always met.
type Demand struct {
	// By names the origin of the demand, such as a policy's file.
	By   string
	Keys []*signing.Key
}

// An Image is an entry that meets a Want.
type Image struct {
	Entry
	// Env holds PATH and the image's other variables that a worker gets.
	Env []string `json:"-"`
	// SignedBy holds the ids of the demanded keys that signed it.
	SignedBy []string `json:"signed_by"`
}

// signers returns the ids of the demanded keys that signed the image. It fails if a demand is not
// met.
func (w Want) signers(signatures []registry.Signature) ([]string, error) {
	ids := []string{}
	for _, d := range w.Demands {
		before := len(ids)
		var wanted []string
		for _, key := range d.Keys {
			wanted = append(wanted, key.ID())
			if slices.ContainsFunc(signatures, func(s registry.Signature) bool { return s.Signs(w.Ref.Digest, key) }) {
				ids = append(ids, key.ID())
			}
		}
		if len(ids) == before && len(wanted) > 0 {
			return nil, finding.Finding{
				Code: finding.ImageUnsigned, Path: w.Ref.Exact(),
				Problem: fmt.Sprintf("%s asks for a signature by %s, and none was found", d.By, ui.Some(wanted, 3)),
				Next:    "check the key, and have the publisher run: cosign sign --key KEY " + w.Ref.Exact(),
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// Size formats a number of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}

// defaultPath is Docker's PATH for an image that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// environment returns the image's variables that a worker gets, such as those that locate its
// tools. It drops variables that the launcher sets, that configure an agent's CLI, git or the
// proxy, or that load code into every program.
func environment(config []string) (env []string) {
	var path []string
	for _, variable := range config {
		switch name, value, ok := strings.Cut(variable, "="); {
		case !ok, name == "", strings.Contains(variable, "\x00"):
		case name == "PATH":
			// A relative entry would find programs in the workspace.
			path = slices.DeleteFunc(strings.Split(value, ":"), func(dir string) bool { return !strings.HasPrefix(dir, "/") })
		case !catalog.SteersAgent(name):
			env = append(env, variable)
		}
	}
	if len(path) == 0 {
		path = []string{defaultPath}
	}
	return append(env, "PATH="+strings.Join(path, ":"))
}
