package manifest

import (
	"strings"

	"agentflow/internal/base/strictyaml"
	"agentflow/internal/run/contract"
)

// predicates is the shape of a list of wait predicates. Each entry is either a predicate as on the
// command line, or a mapping from kinds of predicate to values.
type predicates struct{ to *[]string }

func (s predicates) decode(v strictyaml.Value) (lines []int) {
	*s.to = nil
	add := func(at strictyaml.Value, p contract.Predicate, err error) {
		if err == nil {
			err = p.Fits(v.Key)
		}
		if err != nil {
			at.Invalid(at.Name+": "+err.Error(), "write one of "+contract.Spellings)
		}
		*s.to = append(*s.to, p.String())
		lines = append(lines, at.Line)
	}
	for _, entry := range v.List() {
		if !entry.IsMapping() {
			if text, ok := entry.Text(); ok {
				p, err := contract.Parse(text)
				add(entry, p, err)
			}
			continue
		}
		for _, f := range entry.Fields(contract.Names()...) {
			if text, ok := valueOf(f); ok {
				p, err := contract.New(f.Key, text)
				add(f, p, err)
			}
		}
	}
	return lines
}

// valueOf returns a predicate's value as text. A list of exit statuses is joined with commas.
func valueOf(v strictyaml.Value) (string, bool) {
	if p, _ := contract.New(v.Key, ""); p.Kind != contract.Exit || !v.IsList() || len(v.List()) == 0 {
		return v.Text()
	}
	var words []string
	for _, entry := range v.List() {
		word, _ := entry.Text()
		words = append(words, word)
	}
	return strings.Join(words, ","), true
}

type owner word

func (s owner) decode(v strictyaml.Value) []int {
	*s.to, _ = v.Word()
	if err := contract.CheckOwner(*s.to); err != nil {
		v.Invalid(err.Error(), "give launcher, or the name of a person or a team")
	}
	return nil
}
