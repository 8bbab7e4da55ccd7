package lockfile

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

const (
	version       = 1
	restoreAdvice = "restore the entry from Git, or remove it and pin or approve the asset again"
)

func format() strictyaml.Format {
	return strictyaml.Format{
		Kind: "lock",
		Codes: strictyaml.Codes{
			Missing: finding.LockMissing, Unreadable: finding.LockUnreadable, Invalid: finding.LockInvalid,
			UnknownField: finding.LockUnknownField, TooLarge: finding.LockTooLarge, Unsupported: finding.LockUnsupported,
		},
		MaxBytes: 16 << 20,
		Create:   "restore it, or delete any empty one and run: agentflow assets review",
	}
}

// Load reads the lock file at path, and also returns the bytes that it parsed.
// If there is no such file, the finding's code is "lock-missing".
func Load(path string) (*Lock, []byte, error) {
	data, err := format().Read(path)
	if err != nil {
		return nil, nil, err
	}
	lock, err := Parse(path, data)
	if err != nil {
		return nil, nil, err
	}
	return lock, data, nil
}

// Parse decodes a lock file. name is the file's name in findings.
func Parse(name string, data []byte) (*Lock, error) {
	root, err := format().Parse(name, data)
	if err != nil {
		return nil, err
	}
	if err := root.Version(version); err != nil {
		return nil, err
	}
	root.Require(fmt.Sprintf(`add the line "version: %d"`, version), "version")
	lock, accepted, fetched := &Lock{}, paths{}, paths{}
	for _, field := range root.Fields("version", "skills", "sources", "approvals", "keys", "receipt_keys", "revoked") {
		for _, v := range field.List() {
			switch field.Key {
			case "skills":
				lock.Skills = append(lock.Skills, accepted.entry(readRecord(v, "name path digest", "")))
			case "sources":
				r := readRecord(v, "name path digest source", "revision")
				lock.Sources = append(lock.Sources, Source{fetched.entry(r), r.origin()})
			case "approvals":
				r := readRecord(v, "name path digest kind entry reviewer time key signature", "source revision capabilities")
				lock.Approvals = append(lock.Approvals, r.approval(accepted.entry(r)))
			case "keys":
				r := readRecord(v, "reviewer public", "")
				lock.Keys = append(lock.Keys, Key{r.text("reviewer"), r.text("public"), v.Line})
			case "receipt_keys":
				r := readRecord(v, "name public", "")
				lock.ReceiptKeys = append(lock.ReceiptKeys, ReceiptKey{r.text("name"), r.text("public"), v.Line})
			case "revoked":
				r := readRecord(v, "digest", "name reason")
				lock.Revoked = append(lock.Revoked, Revocation{r.digest("digest"), r.text("name"), r.text("reason"), v.Line})
			}
		}
	}
	return lock, root.Err()
}

// A record is one entry of a list, with its known fields.
type record struct {
	strictyaml.Value
	fields []strictyaml.Value
}

// readRecord checks the fields of a list entry. required and optional are space-separated field
// names.
func readRecord(v strictyaml.Value, required, optional string) record {
	v.Require(restoreAdvice, strings.Fields(required)...)
	return record{v, v.Fields(strings.Fields(required + " " + optional)...)}
}

// checked returns the text of the field key, or "" if the field is absent. If ok rejects the text,
// checked reports that the field is not want, and returns "".
func (r record) checked(key, want string, ok func(string) bool) string {
	for _, field := range r.fields {
		if field.Key != key {
			continue
		}
		text, isText := field.Text()
		if isText && ok(text) {
			return text
		} else if isText {
			field.Invalid(fmt.Sprintf("the %s %s is not %s", key, strictyaml.Quote(text), want), restoreAdvice)
		}
	}
	return ""
}

func (r record) text(key string) string { return r.checked(key, "one line of text", filetree.Portable) }

func (r record) digest(key string) filetree.Digest {
	return filetree.Digest(r.checked(key, "sha256: and 64 lower-case hexadecimal digits", func(s string) bool { return filetree.Digest(s).Valid() }))
}

func (r record) origin() Origin { return Origin{r.text("source"), r.text("revision")} }

func (r record) approval(e Entry) Approval {
	a := Approval{
		Entry: e, Kind: r.text("kind"), Origin: r.origin(), EntryPoint: r.text("entry"),
		Reviewer: r.text("reviewer"), Key: string(r.digest("key")), Signature: r.text("signature"),
	}
	r.checked("time", "a time such as 2026-01-31T12:00:00Z", func(s string) bool {
		var err error
		a.Time, err = time.Parse(time.RFC3339, s)
		return err == nil
	})
	for _, field := range r.fields {
		if field.Key == "capabilities" {
			for _, v := range field.List() {
				text, _ := v.Text()
				a.Capabilities = append(a.Capabilities, text)
			}
		}
	}
	return a
}

// paths maps each path to the line on which it first appears, in order to detect duplicates.
type paths map[string]int

// entry decodes a record's name, path and digest. It reports a path that has appeared before.
func (seen paths) entry(r record) Entry {
	e := Entry{Name: r.checked("name", "the name of one file or folder", IsName), Digest: r.digest("digest"), Line: r.Line}
	e.Path = r.checked("path", "a relative path inside the workspace", isPath)
	if e.Path == "" {
		return e
	}
	e.Path = path.Clean(e.Path)
	if first, again := seen[e.Path]; again {
		r.Invalid(fmt.Sprintf("%s is recorded twice, first on line %d", strictyaml.Quote(e.Path), first), "keep one of the two")
	} else {
		seen[e.Path] = e.Line
	}
	return e
}

// IsName reports whether name is valid as the name of an asset and of its folder.
func IsName(name string) bool {
	return filetree.Portable(name) && name != "." && name != ".." && !strings.Contains(name, "/")
}

func isPath(p string) bool {
	return filetree.Portable(p) && filepath.IsLocal(p) && path.Clean(p) != "."
}
