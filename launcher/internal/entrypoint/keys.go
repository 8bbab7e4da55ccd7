package entrypoint

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"agentflow/internal/workspace/diff"
)

// A key is a path through the tables of a TOML or JSON file.
type key []string

func keysIn(list string) (keys []key) {
	for name := range strings.FieldsSeq(list) {
		keys = append(keys, strings.Split(name, "."))
	}
	return keys
}

// A table is a decoded TOML table or JSON object. A JSON value stays a json.RawMessage until it is
// entered, since the order of its keys may matter, as in the exports of a package.json.
type table = map[string]any

// The libraries recurse, so a file's nesting is bounded: by its brackets, and by the dots in a line of TOML.
const (
	maxBrackets = 5000
	maxDots     = 500
)

// decode reads a file. A file that does not exist is an empty table.
func decode(rel string, side diff.Side) (t table, ok bool) {
	text := textOf(side.Content)
	switch {
	case !exists(side):
		return table{}, true
	case strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets:
		return nil, false
	case path.Ext(rel) == ".toml":
		for line := range strings.Lines(text) {
			if strings.Count(line, ".") > maxDots {
				return nil, false
			}
		}
		t = table{}
		return t, toml.Unmarshal([]byte(text), &t) == nil
	}
	standard, err := hujson.Standardize([]byte(text + "\n"))
	t = tableOf(json.RawMessage(standard))
	return t, err == nil && t != nil
}

// encode returns the trusted version of a file with the content t, or unchanged if t cannot be written.
func encode(file diff.File, t table) diff.Side {
	marshal := json.Marshal
	if path.Ext(file.Path) == ".toml" {
		marshal = toml.Marshal
	}
	text, err := marshal(t)
	if err != nil {
		return file.Old
	}
	return withText(file, string(text))
}

// tableOf returns value as a table, or nil.
func tableOf(value any) table {
	raw, isJSON := value.(json.RawMessage)
	if !isJSON {
		t, _ := value.(table)
		return t
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return nil
	}
	t := table{}
	for name, member := range members {
		t[name] = member
	}
	return t
}

// decoded returns value without its layout, so that it can be compared.
func decoded(value any) (plain any) {
	if raw, isJSON := value.(json.RawMessage); isJSON && json.Unmarshal(raw, &plain) == nil {
		return plain
	}
	return value
}

// graft gives the key k of to the value that it has in from, and reports whether that changed to.
// In a list of tables, such as Cargo's [[bin]], it pairs the tables by name.
func graft(to, from table, k key, keep func(have, want any) bool) (changed bool) {
	name := k[0]
	if len(k) == 1 {
		if keep(decoded(to[name]), decoded(from[name])) {
			return false
		}
		if to[name] = from[name]; from[name] == nil {
			delete(to, name)
		}
		return true
	}
	if list, isList := to[name].([]any); isList {
		others, _ := from[name].([]any)
		byName := map[string]table{}
		for _, other := range others {
			name, _ := tableOf(other)["name"].(string)
			byName[name] = tableOf(other)
		}
		for _, item := range list {
			if name, named := tableOf(item)["name"].(string); named {
				changed = graft(tableOf(item), byName[name], k[1:], keep) || changed
			}
		}
		return changed
	}
	inner := tableOf(to[name])
	if inner == nil {
		inner = table{}
	}
	if changed = graft(inner, tableOf(from[name]), k[1:], keep); changed {
		to[name] = inner
	}
	return changed
}

// includes reports whether the list have holds all of the list want.
func includes(have, want any) bool {
	haveList, _ := have.([]any)
	wantList, isList := want.([]any)
	if !isList && want != nil || len(haveList) > maxValue {
		return reflect.DeepEqual(have, want)
	}
	return !slices.ContainsFunc(wantList, func(item any) bool {
		return !slices.ContainsFunc(haveList, func(other any) bool { return reflect.DeepEqual(item, other) })
	})
}

// mergeKeys takes keys from the trusted version, and lists too unless the work only added to them.
// If either version cannot be read, the whole file comes from the trusted one.
func mergeKeys(file diff.File, keys, lists []key) diff.Side {
	old, oldOK := decode(file.Path, file.Old)
	now, nowOK := decode(file.Path, file.New)
	if !oldOK || !nowOK {
		return file.Old
	}
	changed := false
	for _, k := range keys {
		changed = graft(now, old, k, reflect.DeepEqual) || changed
	}
	for _, k := range lists {
		changed = graft(now, old, k, includes) || changed
	}
	switch {
	case !changed:
		return file.New
	case !exists(file.New):
		return file.Old
	}
	return encode(file, now)
}

// mergeExcept takes only the keys free from the work.
func mergeExcept(file diff.File, free []key) diff.Side {
	old, oldOK := decode(file.Path, file.Old)
	now, nowOK := decode(file.Path, file.New)
	if !oldOK || !nowOK || !exists(file.Old) || !exists(file.New) {
		return file.Old
	}
	for _, k := range free {
		graft(old, now, k, reflect.DeepEqual)
	}
	merged := encode(file, old)
	if reflect.DeepEqual(decoded(json.RawMessage(merged.Content)), decoded(json.RawMessage(encode(file, now).Content))) {
		return file.New
	}
	return merged
}
