// Package policies defines what a worker may do. It has three parts:
//   - [Load] returns a built-in policy, or a policy file that extends one.
//   - A [Hider] applies a policy's hide patterns to the paths of a workspace.
//   - [Policy.Requests], [Ungranted] and [Grant] track the operator's consent to whatever goes
//     beyond the default policy.
package policies

import (
	"cmp"
	_ "embed" // for the built-in policies
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

// A Policy is a built-in policy, or a policy file merged with the built-in policy that it extends.
type Policy struct {
	// System holds absolute paths that are readable where they exist. An entry
	// may have a * in one of its names. Only built-in policies set it.
	System []string
	// Read holds further readable paths, as the file gives them.
	Read []string
	// Hide holds patterns for NewHider.
	Hide []string
	// FileHide holds the patterns in Hide that came from the policy file.
	FileHide []string
	// Env holds the names of variables passed to the worker and to checks.
	Env []string
	// ImageKeys are public keys, as base64 DER. If there are any, one of them must have signed the
	// manifest's image.
	ImageKeys []string
	Limits    Limits
	// File is the policy's file, or "" for a built-in policy.
	File string
	// Digest is "sha256:" and the hexadecimal SHA-256 of File as it was loaded, or of the built-in
	// policy's document.
	Digest string
}

// Limits are the resource limits of one run. Processes and LogBytes are always above zero. For the
// other fields, zero means no limit.
type Limits struct {
	Processes int
	LogBytes  int64
	// Memory is in bytes, and CPUs in processors, for a whole sandbox.
	Memory int64
	CPUs   float64
	// FileSize is the maximum size, in bytes, of any one file that is written.
	FileSize int64
}

var (
	//go:embed default.yaml
	defaultYAML []byte
	//go:embed strict.yaml
	strictYAML []byte

	// defaultLayer is parsed once, since every launch needs it twice: as the base of the policy,
	// and to find what needs consent.
	defaultLayer = sync.OnceValue(func() *layer { return mustDecode("default", defaultYAML) })
)

// DefaultHide returns the default policy's hide patterns, with which every policy's Hide starts.
func DefaultHide() []string { return slices.Clone(defaultLayer().hide) }

const builtinNames = "default or strict"

// builtin returns the layers of the built-in policy called name, base first,
// or nil if there is none.
func builtin(name string) []*layer {
	switch name {
	case "default":
		return []*layer{defaultLayer()}
	case "strict":
		l := mustDecode(name, strictYAML)
		return append(builtin(l.extends), l)
	}
	return nil
}

func format() strictyaml.Format {
	return strictyaml.Format{
		Kind: "policy",
		Codes: strictyaml.Codes{
			Missing: finding.PolicyMissing, Unreadable: finding.PolicyUnreadable, Invalid: finding.PolicyInvalid,
			UnknownField: finding.PolicyUnknownField, TooLarge: finding.PolicyTooLarge, Unsupported: finding.PolicyUnsupported,
		},
		MaxBytes: 256 << 10,
		Create:   `write one that starts with "extends: default", or name a built-in policy: ` + builtinNames,
	}
}

// Load returns the policy that ref names: a built-in one, or else a file
// relative to dir. goos, "linux" or "darwin", selects the system paths.
func Load(ref, dir, goos string) (*Policy, error) {
	if defaultLayer().system[goos] == nil {
		return nil, finding.Finding{
			Code:    finding.PolicyUnsupported,
			Problem: fmt.Sprintf("no policy is defined for the system %q", goos),
			Next:    "run agentflow on Linux or macOS",
		}
	}
	p := &Policy{}
	layers := builtin(ref)
	if layers == nil {
		p.File = ref
		if !filepath.IsAbs(ref) {
			p.File = filepath.Join(dir, ref)
		}
		l, err := decodeFile(p.File)
		if err != nil {
			return nil, err
		}
		layers, p.FileHide = append(builtin(l.extends), l), l.hide
	}
	for _, l := range layers {
		p.add(l, goos)
	}
	return p, nil
}

// add merges a layer into p. The layer's lists are appended, and each limit that it sets replaces
// p's.
func (p *Policy) add(l *layer, goos string) {
	p.Digest = l.digest
	p.System = slices.Concat(p.System, l.system[goos])
	p.Read = slices.Concat(p.Read, l.read)
	p.Hide = slices.Concat(p.Hide, l.hide)
	p.Env = slices.Concat(p.Env, l.env)
	p.ImageKeys = slices.Concat(p.ImageKeys, l.imageKeys)
	p.Limits = Limits{
		Processes: cmp.Or(l.limits.Processes, p.Limits.Processes),
		LogBytes:  cmp.Or(l.limits.LogBytes, p.Limits.LogBytes),
		Memory:    cmp.Or(l.limits.Memory, p.Limits.Memory),
		CPUs:      cmp.Or(l.limits.CPUs, p.Limits.CPUs),
		FileSize:  cmp.Or(l.limits.FileSize, p.Limits.FileSize),
	}
}
