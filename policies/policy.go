// Package policies says what a worker may do: the built-in policies, policy
// files that extend them, and the operator's consent to whatever goes beyond
// the default policy.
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

// A Policy is a built-in policy, or a policy file laid over one.
type Policy struct {
	// System holds absolute paths that are readable where they exist. An entry
	// may be a pattern for filepath.Glob. Only built-in policies set it.
	System []string
	// Read holds further readable paths, as the file gives them.
	Read []string
	// Hide holds patterns for NewHider.
	Hide []string
	// FileHide holds those among them that the policy's file added.
	FileHide []string
	// Env holds the names of variables passed to the worker and to checks.
	Env []string
	// ImageKeys, if any, require that one of them has signed the manifest's
	// image. Each is a public key as base64 DER.
	ImageKeys []string
	Limits    Limits
	// File is the policy's file, or "" for a built-in policy.
	File string
}

// Limits bound one run. The first two are above zero; for the others, zero
// means no limit.
type Limits struct {
	Processes int
	LogBytes  int64
	// Memory is in bytes, and CPUs in processors, for a whole sandbox.
	Memory int64
	CPUs   float64
	// FileSize is the most bytes in any one file that is written.
	FileSize int64
}

var (
	//go:embed default.yaml
	defaultYAML []byte
	//go:embed strict.yaml
	strictYAML []byte

	// Every launch needs the default twice: as a base and as the ceiling.
	defaultLayer = sync.OnceValue(func() *layer { return mustDecode("default", defaultYAML) })
)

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

func (p *Policy) add(l *layer, goos string) {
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
