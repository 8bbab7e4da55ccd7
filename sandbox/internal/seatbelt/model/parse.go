package model

import (
	"errors"
	"fmt"
	"slices"
)

// maxRuleBytes is the cap on one rule's compiled data, for which the model
// counts the rule's strings.
const maxRuleBytes = 65535

type parser struct {
	params map[string]string
	model  *Model
	// op and size describe the rule being parsed.
	op   string
	size int
}

// Parse reads a profile. Like Seatbelt, it rejects the whole text for one
// operation, filter or parameter that it does not know.
func Parse(text string, params map[string]string) (*Model, error) {
	forms, err := (&reader{text}).list(0)
	if err != nil {
		return nil, err
	}
	return parse(forms, params)
}

// ParseOn reads a profile as the given major release of macOS would, according to Vocabulary.
func ParseOn(macOS int, text string, params map[string]string) (*Model, error) {
	forms, err := (&reader{text}).list(0)
	if err != nil {
		return nil, err
	}
	if forms, err = releaseOf(macOS).compile(forms); err != nil {
		return nil, err
	}
	return parse(forms, params)
}

func parse(forms []node, params map[string]string) (*Model, error) {
	if len(forms) == 0 {
		return nil, errors.New("the profile is empty")
	}
	if head, args := forms[0].form(); head != "version" || soleSymbol(args) != "1" {
		return nil, errors.New("the profile does not start with (version 1)")
	}
	p := &parser{params: params, model: &Model{rules: map[*operation][]rule{}}}
	if err := p.statements(forms[1:]); err != nil {
		return nil, err
	}
	return p.model, nil
}

func (p *parser) statements(forms []node) error {
	for _, n := range forms {
		var err error
		switch head, args := n.form(); head {
		case "begin":
			err = p.statements(args)
		case "if":
			err = p.guarded(n)
		case "allow", "deny":
			err = p.rule(head == "allow", args)
		default:
			err = fmt.Errorf("unknown form %q", head)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// guarded handles (if (defined? 'OP) RULE). Seatbelt would skip the rule for
// a misspelt OP; the model fails, so that the mistake is seen.
func (p *parser) guarded(n node) error {
	if op := n.guard(); !Known(op) && op != "ENOENT" {
		return fmt.Errorf("unknown condition on %q", op)
	}
	return p.statements(n.items[2:])
}

func (p *parser) rule(allow bool, args []node) error {
	n := slices.IndexFunc(args, func(a node) bool { return a.kind != symbolNode })
	if n < 0 {
		n = len(args)
	}
	if n == 0 {
		return errors.New("a rule names no operation")
	}
	conditions := slices.DeleteFunc(slices.Clone(args[n:]), func(n node) bool { return isMessage(n) || !allow && isAbsent(n) })
	var message string
	if i := slices.IndexFunc(args, isMessage); i >= 0 {
		message = args[i].items[2].text
	}
	for _, op := range args[:n] {
		o := operations()[op.text]
		if o == nil {
			return fmt.Errorf("unknown operation %q", op.text)
		}
		p.op, p.size = op.text, 0
		filters, err := p.filters(o.subject, conditions)
		if err != nil {
			return fmt.Errorf("%s: %w", op.text, err)
		}
		if p.size > maxRuleBytes {
			return fmt.Errorf("a rule for %s holds more than %d bytes", op.text, maxRuleBytes)
		}
		r := rule{Decision: Decision{Allow: allow, Message: message, Absent: slices.ContainsFunc(args, isAbsent)}}
		if len(filters) > 0 {
			r.matches = anyOf(filters)
		}
		p.model.rules[o] = append(p.model.rules[o], r)
	}
	return nil
}

func isMessage(n node) bool {
	head, args := n.form()
	return head == "with" && len(args) == 2 && soleSymbol(args[:1]) == "message" && args[1].kind == stringNode
}

// isAbsent reports whether n is (with errno ENOENT).
func isAbsent(n node) bool {
	head, args := n.form()
	return head == "with" && len(args) == 2 && soleSymbol(args[:1]) == "errno" && soleSymbol(args[1:]) == "ENOENT"
}

// value evaluates a string or (param "NAME").
func (p *parser) value(n node) (string, error) {
	value := n.text
	if n.kind != stringNode {
		head, args := n.form()
		if head != "param" || len(args) != 1 || args[0].kind != stringNode {
			return "", errors.New("a filter needs a string or a parameter")
		}
		var ok bool
		if value, ok = p.params[args[0].text]; !ok {
			return "", fmt.Errorf("parameter %q is not set", args[0].text)
		}
	}
	p.size += len(value)
	return value, nil
}
