package manifest

import (
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/strictyaml"
)

// variables is the shape of env. An entry is a name, NAME=value or {NAME: value}. The whole field
// may also be one mapping.
type variables struct{ names, values *[]string }

// decode returns the lines of the names, and then those of the values.
func (s variables) decode(v strictyaml.Value) (lines []int) {
	*s.names, *s.values = nil, nil
	var valueLines []int
	var seen []string
	add := func(at strictyaml.Value, name, value string, hasValue bool) {
		if !at.CheckEnvName(name) {
			return
		}
		isName := slices.Contains(*s.names, name)
		if slices.Contains(seen, name) && (hasValue || !isName) {
			at.Invalid(fmt.Sprintf("%s has %s twice", v.Name, name), "keep one of the two")
		}
		seen = append(seen, name)
		if !hasValue {
			*s.names, lines = append(*s.names, name), append(lines, at.Line)
			return
		}
		if catalog.SteersAgent(name) && (name != "NODE_OPTIONS" || !loadsNoCode(value)) {
			at.Invalid(fmt.Sprintf("%s cannot set %s, which would change what an agent loads or where it connects", v.Name, name),
				"set it in the command that needs it, as in `"+name+"=VALUE make test`")
		}
		*s.values, valueLines = append(*s.values, name+"="+value), append(valueLines, at.Line)
	}
	for _, entry := range v.List() {
		if !entry.IsMapping() {
			if text, ok := entry.Text(); ok {
				name, value, hasValue := strings.Cut(text, "=")
				add(entry, name, value, hasValue)
			}
			continue
		}
		for _, pair := range entry.Entries() {
			if value, ok := pair.Raw(); ok {
				at := entry
				at.Line = pair.Line
				add(at, pair.Key, value, true)
			}
		}
	}
	return append(lines, valueLines...)
}

// loadsNoCode reports whether a value of NODE_OPTIONS only tunes Node. Others, such as --require,
// would run the project's code inside an agent that is written for Node, with no review.
func loadsNoCode(nodeOptions string) bool {
	tuning := []string{
		"--max-", "--no-", "--trace-", "--stack-trace-limit=", "--dns-result-order=", "--unhandled-rejections=", "--disable-warning=",
		"--enable-source-maps", "--openssl-legacy-provider", "--experimental-vm-modules", "--experimental-strip-types", "--expose-gc",
	}
	return !slices.ContainsFunc(strings.Fields(strings.ReplaceAll(nodeOptions, "_", "-")), func(option string) bool {
		return !slices.ContainsFunc(tuning, func(start string) bool { return strings.HasPrefix(option, start) })
	})
}
