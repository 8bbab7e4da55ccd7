package model

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxNesting     = 64
	maxStringBytes = 1016
)

type nodeKind int

const (
	listNode nodeKind = iota
	symbolNode
	stringNode
	regexNode
)

// A node is one expression of the profile language.
type node struct {
	kind  nodeKind
	text  string
	items []node
}

// form splits a list into its leading symbol and the rest. For any other node
// the head is empty.
func (n node) form() (head string, args []node) {
	if n.kind != listNode || len(n.items) == 0 || n.items[0].kind != symbolNode {
		return "", nil
	}
	return n.items[0].text, n.items[1:]
}

// soleSymbol returns the only one of args if it is a symbol, or else "".
func soleSymbol(args []node) string {
	if len(args) != 1 || args[0].kind != symbolNode {
		return ""
	}
	return args[0].text
}

type reader struct{ rest string }

// list reads nodes up to a closing parenthesis, or at depth 0 to the end.
func (r *reader) list(depth int) ([]node, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("forms are nested more than %d deep", maxNesting)
	}
	var nodes []node
	for {
		r.rest = strings.TrimLeft(r.rest, " \t\r\n")
		switch {
		case r.rest == "" && depth == 0:
			return nodes, nil
		case r.rest == "":
			return nil, errors.New("a form is not closed")
		case r.rest[0] == ')' && depth == 0:
			return nil, errors.New("a parenthesis closes nothing")
		case r.take(")"):
			return nodes, nil
		case r.take(";"):
			_, r.rest, _ = strings.Cut(r.rest, "\n")
		default:
			n, err := r.node(depth)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, n)
		}
	}
}

func (r *reader) node(depth int) (node, error) {
	switch {
	case r.take("("):
		items, err := r.list(depth + 1)
		return node{kind: listNode, items: items}, err
	case r.take(`#"`):
		return r.quoted(regexNode)
	case r.take(`"`):
		return r.quoted(stringNode)
	}
	end := strings.IndexAny(r.rest, " \t\r\n();\"")
	if end < 0 {
		end = len(r.rest)
	}
	n := node{kind: symbolNode, text: r.rest[:end]}
	r.rest = r.rest[end:]
	return n, nil
}

// quoted reads to the closing quote. Regular expressions are raw.
func (r *reader) quoted(kind nodeKind) (node, error) {
	var text []byte
	for !r.take(`"`) {
		escaped := kind == stringNode && r.take(`\`)
		switch {
		case r.rest == "":
			return node{}, errors.New("a string is not closed")
		case escaped && r.rest[0] != '\\' && r.rest[0] != '"':
			return node{}, fmt.Errorf("unknown escape of %q", r.rest[0])
		case len(text) == maxStringBytes:
			return node{}, fmt.Errorf("a string is longer than %d bytes", maxStringBytes)
		}
		text, r.rest = append(text, r.rest[0]), r.rest[1:]
	}
	return node{kind: kind, text: string(text)}, nil
}

func (r *reader) take(prefix string) (ok bool) {
	r.rest, ok = strings.CutPrefix(r.rest, prefix)
	return ok
}
