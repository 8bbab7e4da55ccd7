package assets

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"agentflow/internal/strictyaml"
)

// LockName is the lock file's name at the root of a project.
const LockName = "agentflow.lock"

const (
	lockVersion = 1
	repin       = "remove the entry, and write it again with: agentflow assets pin PATH"
)

// A Pin says where a skill is and what it must hold.
type Pin struct {
	Name string
	// Path is relative to the workspace, slash-separated and inside it.
	Path   string
	Digest Digest
	// Line is where the pin starts in the lock file.
	Line int
}

// A Lock is a decoded lock file. No two of its skills have the same name.
type Lock struct {
	Skills []Pin
}

func lockFormat() strictyaml.Format {
	return strictyaml.Format{
		Kind:     "lock",
		MaxBytes: 1 << 20,
		Create:   "restore it, or delete any empty one and pin each skill with: agentflow assets pin PATH",
	}
}

// LoadLock reads the lock file at path, and also returns the bytes that it
// parsed. If there is no such file, the finding's code is "lock-missing".
func LoadLock(path string) (*Lock, []byte, error) {
	data, err := lockFormat().Read(path)
	if err != nil {
		return nil, nil, err
	}
	lock, err := parseLock(path, data)
	if err != nil {
		return nil, nil, err
	}
	return lock, data, nil
}

func parseLock(name string, data []byte) (*Lock, error) {
	root, err := lockFormat().Parse(name, data)
	if err != nil {
		return nil, err
	}
	if err := root.Version(lockVersion); err != nil {
		return nil, err
	}
	root.Require(fmt.Sprintf(`add the line "version: %d"`, lockVersion), "version")
	lock := &Lock{}
	for _, field := range root.Fields("version", "skills") {
		if field.Key == "skills" {
			lock.Skills = decodePins(field)
		}
	}
	return lock, root.Err()
}

func decodePins(v strictyaml.Value) (pins []Pin) {
	lines := make(map[string]int)
	for _, entry := range v.List() {
		pin := decodePin(entry)
		if first, ok := lines[pin.Name]; ok && pin.Name != "" {
			entry.Invalid(fmt.Sprintf("the skill %s is pinned twice, first on line %d", strictyaml.Quote(pin.Name), first), "keep one of the two")
		} else {
			lines[pin.Name] = pin.Line
		}
		pins = append(pins, pin)
	}
	return pins
}

func decodePin(v strictyaml.Value) Pin {
	pin := Pin{Line: v.Line}
	for _, field := range v.Fields("name", "path", "digest") {
		text, ok := field.Word()
		if !ok {
			continue
		}
		var want string
		switch field.Key {
		case "name":
			pin.Name = text
			ok, want = isName(text), "the name of one folder"
		case "path":
			pin.Path = path.Clean(text)
			ok, want = filepath.IsLocal(text) && pin.Path != ".", "a relative path to a folder inside the workspace"
		case "digest":
			pin.Digest = Digest(text)
			ok, want = pin.Digest.valid(), "sha256: and 64 lower-case hexadecimal digits"
		}
		if !ok {
			field.Invalid(fmt.Sprintf("the %s %s is not %s", field.Key, strictyaml.Quote(text), want), repin)
		}
	}
	v.Require(repin, "name", "path", "digest")
	return pin
}

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func (l *Lock) encode() ([]byte, error) {
	type pin struct{ Name, Path, Digest string }
	file := struct {
		Version int
		Skills  []pin
	}{Version: lockVersion}
	for _, p := range l.Skills {
		file.Skills = append(file.Skills, pin{p.Name, p.Path, string(p.Digest)})
	}
	out := bytes.NewBufferString("# Written by \"agentflow assets pin\", which keeps no other comments. Commit this file.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(file), encoder.Close())
	return out.Bytes(), err
}
