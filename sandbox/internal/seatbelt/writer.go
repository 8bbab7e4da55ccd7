package seatbelt

import (
	"strconv"
	"strings"
)

// maxRuleBytes keeps a rule well under the 65,535 bytes that its compiled
// form may take.
const maxRuleBytes = 16 << 10

// A writer collects the text and the parameters of one profile.
type writer struct {
	text   strings.Builder
	params []Param
	names  map[string]string // parameter names by value
	tag    string
}

// A filter is one condition of a rule.
type filter struct {
	text string
	// paramBytes is the length of the parameters that text refers to.
	paramBytes int
}

// fixed makes a filter of text, which must not come from a Config's paths.
func fixed(text string) filter { return filter{text: text} }

// named makes a filter of one kind for each of the space-separated names.
func named(kind, names string) (filters []filter) {
	for name := range strings.FieldsSeq(names) {
		filters = append(filters, fixed("("+kind+` "`+name+`")`))
	}
	return filters
}

// wrap puts filters inside a form, such as require-all.
func wrap(form string, filters ...filter) filter {
	out := fixed("(" + form)
	for _, f := range filters {
		out.text += " " + f.text
		out.paramBytes += f.paramBytes
	}
	out.text += ")"
	return out
}

func wrapEach(form string, filters []filter) (out []filter) {
	for _, f := range filters {
		out = append(out, wrap(form, f))
	}
	return out
}

// path makes a filter of the given kind that takes p from a parameter.
func (w *writer) path(kind, p string) filter {
	name, ok := w.names[p]
	if !ok {
		name = "P" + strconv.Itoa(len(w.params))
		w.names[p] = name
		w.params = append(w.params, Param{Name: name, Value: p})
	}
	return filter{text: "(" + kind + ` (param "` + name + `"))`, paramBytes: len(p)}
}

func (w *writer) paths(kind string, paths []string) (filters []filter) {
	for _, p := range paths {
		filters = append(filters, w.path(kind, p))
	}
	return filters
}

func (w *writer) comment(text string) { w.text.WriteString("\n; " + text + "\n") }

func (w *writer) allow(ops string, filters ...filter) { w.rules("allow "+ops, "", filters) }

// allowEach writes a rule of one line for each filter. Taking out such a line
// takes out that allowance, and leaves a valid profile.
func (w *writer) allowEach(ops string, filters ...filter) {
	for _, f := range filters {
		w.text.WriteString("(allow " + ops + " " + f.text + ")\n")
	}
}

func (w *writer) deny(ops string, filters ...filter) { w.rules("deny "+ops, w.message(), filters) }

func (w *writer) allowAll(ops string) { w.text.WriteString("(allow " + ops + ")\n") }

func (w *writer) denyAll(ops string) { w.text.WriteString("(deny " + ops + w.message() + ")\n") }

// denyIfDefined denies an operation only on the versions of macOS that know it. One unknown name
// would make macOS reject the whole profile. The condition may be empty.
func (w *writer) denyIfDefined(op, condition string) {
	w.ifDefined(op, "deny "+strings.TrimSpace(op+" "+condition)+w.message())
}

func (w *writer) ifDefined(name, rule string) {
	w.text.WriteString("(if (defined? '" + name + ") (" + rule + "))\n")
}

func (w *writer) message() string {
	if w.tag == "" {
		return ""
	}
	return ` (with message "` + w.tag + `")`
}

// rules spreads filters over as many rules as their size needs. With no
// filters it writes nothing, because a rule without one matches everything.
func (w *writer) rules(head, tail string, filters []filter) {
	for len(filters) > 0 {
		w.text.WriteString("(" + head)
		for size := 0; len(filters) > 0 && size < maxRuleBytes; filters = filters[1:] {
			w.text.WriteString("\n  " + filters[0].text)
			size += len(filters[0].text) + filters[0].paramBytes
		}
		w.text.WriteString(tail + ")\n")
	}
}
