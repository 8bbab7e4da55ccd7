package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A Sparse says which files a sparse checkout has.
type Sparse struct {
	Patterns string
	Cone     bool
}

func sparseFile(gitDir string) string { return filepath.Join(gitDir, "info", "sparse-checkout") }

// HasSparsePatterns reports whether the checkout with this Git folder is sparse, or once was.
func HasSparsePatterns(gitDir string) bool { return fsutil.Exists(sparseFile(gitDir)) }

// Sparse returns the checkout's patterns, or nil if it is not sparse.
func (g Runner) Sparse(ctx context.Context) (*Sparse, error) {
	if !HasSparsePatterns(g.gitDir) {
		return nil, nil
	}
	if on, err := g.isOn(ctx, "core.sparseCheckout"); !on {
		return nil, err
	}
	cone, coneErr := g.isOn(ctx, "core.sparseCheckoutCone")
	patterns, err := ReadFile(sparseFile(g.gitDir))
	return &Sparse{string(patterns), cone}, errors.Join(coneErr, err)
}

// isOn reports whether the user has turned a setting on.
func (g Runner) isOn(ctx context.Context, key string) (bool, error) {
	g.overrides = nil
	value, err := g.Query(ctx, "config", "--type=bool", "--get", key)
	return value == "true", err
}

// Save makes s the patterns of the checkout with this Git folder.
func (s Sparse) Save(gitDir string) error {
	file := sparseFile(gitDir)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(s.Patterns), 0o666))
}

// WithSparse returns a Runner whose checkouts follow s. g must come from [Runner.WithDefaults].
func (g Runner) WithSparse(s Sparse) (Runner, error) {
	return g.overriding("core.sparseCheckout", "true").overriding("core.sparseCheckoutCone", strconv.FormatBool(s.Cone)), s.Save(g.gitDir)
}

// Indexed returns the index's paths in the folder prefix. skipped holds those that a sparse checkout
// leaves out, and checkedOut holds the rest.
func (g Runner) Indexed(ctx context.Context, prefix string) (checkedOut, skipped []string, err error) {
	entries, err := g.List(ctx, nil, "ls-files", "-z", "-t", "--", ":(literal)"+prefix)
	for _, entry := range entries {
		if tag, name, _ := strings.Cut(entry, " "); tag == "S" {
			skipped = append(skipped, name)
		} else {
			checkedOut = append(checkedOut, name)
		}
	}
	return slices.Compact(checkedOut), skipped, err
}
