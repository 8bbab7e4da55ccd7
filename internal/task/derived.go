package task

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// DerivedID returns a deterministic id for the task of this kind that origin and key give rise to. The
// id has origin's prefix, a letter for the kind, and seven characters of a hash, as in "app-c4k09zq1".
// If several processes derive the id at once, bd lets only one of them create the task.
//
// Use Graph.DerivedID if an earlier release may have created the task.
func DerivedID(origin string, kind Kind, key ...string) string {
	const base, length, values = 36, 7, 36 * 36 * 36 * 36 * 36 * 36 * 36
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", kind, origin, key))
	// Adding values keeps the leading zeros.
	digits := strconv.FormatUint(values+binary.BigEndian.Uint64(sum[:])%values, base)
	letter := string(kind[:1])
	if kind == Fix {
		letter = "x" // A finding has the f.
	}
	return prefixOf(origin) + letter + digits[len(digits)-length:]
}

// longID is the id that earlier releases derived, and that their tasks keep.
func longID(origin string, kind Kind, key []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, key))
	return fmt.Sprintf("%s%s%x", prefixOf(origin), kind, sum[:5])
}

func prefixOf(id string) string { return id[:strings.LastIndex(id, "-")+1] }

// DerivedID is like the function DerivedID, but returns the id that an earlier release gave the task if
// the graph has it.
func (g *Graph) DerivedID(origin string, kind Kind, key ...string) string {
	if t, ok := g.Get(longID(origin, kind, key)); ok {
		return t.ID
	}
	return DerivedID(origin, kind, key...)
}

// IsDerivedID reports whether any release derives id from origin, kind and key.
func IsDerivedID(id, origin string, kind Kind, key ...string) bool {
	return id == DerivedID(origin, kind, key...) || id == longID(origin, kind, key)
}

// CheckIs returns an error unless existing, which has d's derived id, was created for the same reason as
// d. Ids are short, so two tasks may derive the same one.
func (d Draft) CheckIs(existing Task) error {
	ours, theirs := d.Link, existing.Link
	idIncludesRun := ours.Kind == Finding || ours.Kind == Proposal
	if ours.Kind == theirs.Kind && ours.Origin == theirs.Origin && (!idIncludesRun || ours.Run == theirs.Run) {
		return nil
	}
	return fmt.Errorf("cannot create the %s for %s, because an unrelated task already has the id %s; give that task another id with `bd rename`, and try again",
		ours.Kind, ours.Origin, d.ID)
}
