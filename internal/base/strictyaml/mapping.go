package strictyaml

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Entries returns the values of the mapping v, whatever their keys, in the order of the file. A
// null value counts as an empty mapping.
func (v Value) Entries() []Value {
	if isNull(v.node) {
		return nil
	}
	if !v.IsMapping() {
		v.wrongKind("a mapping", `write each field as "name: value", with a space after the colon`)
		return nil
	}
	var entries []Value
	seen := make(map[string]int)
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := unalias(pair[0])
		entry := Value{doc: v.doc, node: unalias(pair[1]), Name: clip(key.Value), Key: key.Value, Line: pair[0].Line}
		if v.Name != "" {
			entry.Name = v.Name + "." + entry.Name
		}
		switch first, repeated := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode || key.Value == "":
			entry.Invalid("a field in "+v.label()+" has no plain name", "put a name before the colon")
		case key.Tag == "!!merge":
			entry.Invalid("merge keys (<<) are not supported", "write the fields out, or use an alias for a whole value")
		case repeated:
			entry.Invalid(fmt.Sprintf("%s is set twice, first on line %d", Quote(entry.Name), first), "keep one of the two")
		default:
			seen[key.Value] = entry.Line
			entries = append(entries, entry)
		}
	}
	return entries
}

// Fields is like Entries, but records a finding for each key that is not in known. A dotted name in
// known, such as wait.deadline, is not accepted as a key. It only serves to suggest a correction.
func (v Value) Fields(known ...string) []Value {
	return slices.DeleteFunc(v.Entries(), func(entry Value) bool {
		if slices.Contains(known, entry.Key) && !strings.Contains(entry.Key, ".") {
			return false
		}
		entry.report(entry.doc.format.Codes.UnknownField, "unknown field "+Quote(entry.Name), suggest(entry.Key, known))
		return true
	})
}

// Require records a finding for each of keys that the mapping v lacks.
func (v Value) Require(next string, keys ...string) {
	for _, key := range keys {
		if _, ok := v.field(key); !ok && (v.IsMapping() || isNull(v.node)) {
			v.Invalid(v.label()+" has no "+key, next)
		}
	}
}

func (v Value) field(key string) (Value, bool) {
	if v.IsMapping() {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if unalias(pair[0]).Value == key {
				return Value{doc: v.doc, node: unalias(pair[1]), Name: key, Key: key, Line: pair[0].Line}, true
			}
		}
	}
	return Value{}, false
}

// Version checks the version field of v, if it has one. Stop decoding if it returns an error, since
// a newer format's fields would only be reported as unknown.
func (v Value) Version(newest int) error {
	field, ok := v.field("version")
	if !ok {
		return nil
	}
	if n, _ := strconv.Atoi(field.node.Value); n > newest {
		field.Unsupported(
			fmt.Sprintf("the %s file has version %d, and this agentflow reads version %d", v.doc.format.Kind, n, newest),
			"upgrade agentflow")
		return v.Err()
	} else if n < 1 {
		field.Invalid("version must be a whole number from 1", fmt.Sprintf("write version: %d", newest))
	}
	return nil
}

func suggest(key string, known []string) string {
	key = strings.ToLower(clip(key))
	nearest, least := "", 0
	for _, name := range known {
		_, inner, nested := strings.Cut(name, ".")
		distance := levenshtein.ComputeDistance(key, name)
		if nested {
			distance = min(distance, levenshtein.ComputeDistance(key, inner))
		}
		if nearest == "" || distance < least {
			nearest, least = name, distance
		}
	}
	if outer, inner, nested := strings.Cut(nearest, "."); nested && least <= 2 {
		return fmt.Sprintf("did you mean %q, indented under %q?", inner, outer)
	}
	if least <= 2 {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fmt.Sprintf("remove or rename it; the nearest known field is %q", nearest)
}
