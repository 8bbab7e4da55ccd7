// Package beans imports a folder of the beans issue tracker into Beads. Read parses the folder, and
// Folder.Import creates the tasks. docs/beads.md has the mapping.
package beans

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

const (
	maxBytes  = 1 << 20
	longestID = 100
	// longestTag is bd's limit on a label.
	longestTag = 255
)

func format() strictyaml.Format {
	return strictyaml.Format{
		Kind: "bean", MaxBytes: maxBytes, Create: "give it a title between two lines of ---, or move it out of the folder",
		// A bean may have any field, and has no version.
		Codes: strictyaml.Codes{Missing: finding.BeanMissing, Unreadable: finding.BeanUnreadable, Invalid: finding.BeanInvalid, TooLarge: finding.BeanTooLarge},
	}
}

func statuses() []string   { return []string{"draft", "todo", "in-progress", "completed", "scrapped"} }
func types() []string      { return []string{"milestone", "epic", "feature", "bug", "task"} }
func priorities() []string { return []string{"critical", "high", "normal", "low", "deferred"} }

// A bean is one issue, read from one file. If broken is set, only id and file are valid.
type bean struct {
	id, file               string
	broken                 bool
	title, body            string
	status, kind, priority string
	tags                   []string
	parent                 reference
	blocking, blockedBy    []reference
}

// A reference is another bean's id, and where it is written.
type reference struct {
	id, file string
	line     int
}

func (b *bean) finished() bool { return b.status == "completed" || b.status == "scrapped" }

// sum returns a digest of the fields that only the first import copies. A later import uses it to
// notice that the bean has changed.
func (b *bean) sum() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", []string{b.title, b.body, b.status, b.kind, b.priority}, b.tags))
	return fmt.Sprintf("%x", sum[:8])
}

// idOf takes the id from a file's name, as beans does.
func idOf(name string) string {
	name = name[:len(name)-len(".md")]
	for _, separator := range []string{"--", ".", "-"} {
		if id, _, found := strings.Cut(name, separator); found && id != "" {
			return id
		}
	}
	return name
}

func invalid(file string, line int, problem, next string) error {
	return finding.Finding{Code: finding.BeanInvalid, Path: file, Line: line, Problem: problem, Next: next}
}

func usableID(id string) bool {
	return id != "" && len(id) <= longestID && !strings.ContainsFunc(id, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", r)
	})
}

// parse fills in b from the bytes of its file.
func (b *bean) parse(data []byte) error {
	if !usableID(b.id) {
		return invalid(b.file, 1, fmt.Sprintf("the id %s, from the file's name, cannot be part of a Beads id", strictyaml.Quote(b.id)),
			"name the file ID--SLUG.md, with an id of at most 100 letters, digits, dots, hyphens and underscores")
	}
	matter, err := b.split(data)
	if err != nil {
		return err
	}
	top, err := format().Parse(b.file, matter)
	if err != nil {
		return err
	}
	titled := false
	for _, field := range top.Entries() {
		// Ignore case and separators in keys. The beans API writes blockedBy, and a missed blocker
		// would let work start too early.
		switch strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(field.Key)) {
		case "title":
			b.title, _ = field.Text()
			titled = true
		case "status":
			b.status = oneOf(field, statuses())
		case "type":
			b.kind = oneOf(field, types())
		case "priority":
			b.priority = oneOf(field, priorities())
		case "tags":
			b.readTags(field)
		case "parent":
			if parents := b.references(field); len(parents) > 1 {
				field.Invalid("a bean has one parent at most", "keep one")
			} else if len(parents) == 1 {
				b.parent = parents[0]
			}
		case "blocking":
			b.blocking = append(b.blocking, b.references(field)...)
		case "blockedby":
			b.blockedBy = append(b.blockedBy, b.references(field)...)
		}
	}
	if !titled {
		top.Require("add a line such as: title: Fix the login", "title")
	}
	b.status, b.kind, b.priority = cmp.Or(b.status, "todo"), cmp.Or(b.kind, "task"), cmp.Or(b.priority, "normal")
	return top.Err()
}

// split stores the body in b, and returns the front matter. The front matter keeps its line numbers,
// for use in findings.
func (b *bean) split(data []byte) (matter []byte, err error) {
	if len(data) > maxBytes {
		return data, nil // For Parse to refuse.
	}
	if data, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, invalid(b.file, 1, "the file is not text: "+err.Error(), "save the file as UTF-8 text")
	}
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	number, opened, offset := 0, 0, 0
	for line := range bytes.Lines(data) {
		number++
		switch fence := string(bytes.TrimRight(line, " \t\n")) == "---"; {
		case !utf8.Valid(line):
			return nil, invalid(b.file, number, "the line is not valid UTF-8", "save the file as UTF-8 text")
		case matter != nil:
		case fence && opened > 0:
			matter, b.body = data[:offset], strings.Trim(string(data[offset+len(line):]), "\n")
		case fence:
			opened = number
		case opened == 0 && len(bytes.TrimSpace(line)) > 0:
			return nil, invalid(b.file, number, "the file does not start with front matter", format().Create)
		}
		offset += len(line)
	}
	if matter == nil {
		return nil, invalid(b.file, max(opened, 1), "the file has no front matter that ends", format().Create)
	}
	return matter, nil
}

// oneOf returns the field's value, and marks the field invalid unless the value is in known. It
// returns "" for an empty field.
func oneOf(field strictyaml.Value, known []string) string {
	if !field.IsList() && len(field.List()) == 0 {
		return ""
	}
	text, ok := field.Raw()
	text = strings.ToLower(strings.TrimSpace(text))
	if ok && text != "" && !slices.Contains(known, text) {
		field.Invalid(fmt.Sprintf("%s is no %s of a bean", strictyaml.Quote(text), strings.ToLower(field.Key)), "use one of: "+strings.Join(known, ", "))
	}
	return text
}

func (b *bean) readTags(field strictyaml.Value) {
	for _, entry := range field.List() {
		if tag, ok := entry.Word(); len(tag) > longestTag {
			entry.Invalid("the tag is longer than 255 bytes", "shorten it")
		} else if ok {
			b.tags = append(b.tags, strings.ToLower(tag))
		}
	}
}

func (b *bean) references(field strictyaml.Value) (found []reference) {
	for _, entry := range field.List() {
		id, ok := entry.Raw()
		id = strings.TrimSpace(id)
		if usableID(id) {
			found = append(found, reference{id, b.file, entry.Line})
		} else if ok && id != "" {
			entry.Invalid(strictyaml.Quote(id)+" is not a bean's id", "write several ids as a list, as in [a1, b2]")
		}
	}
	return found
}
