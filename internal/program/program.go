// Package program finds executables and what they need in order to start. The
// launcher uses it on the host, and the sandbox again from the inside.
package program

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/fsutil"
)

// ErrNotFound means that no file has the program's name.
var ErrNotFound = errors.New("not found")

// Find returns the executable that name means to a process in dir with this
// PATH. Relative PATH entries are passed over.
func Find(name, dir, path string) (string, error) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = dir + "/" + name
		}
		return name, executable(name)
	}
	result := ErrNotFound
	for _, folder := range filepath.SplitList(path) {
		if name == "" || !filepath.IsAbs(folder) {
			continue
		}
		file := folder + "/" + name
		err := executable(file)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, ErrNotFound) {
			result = err
		}
	}
	return "", result
}

func executable(file string) error {
	info, err := os.Stat(file)
	if err != nil {
		return ErrNotFound
	}
	if !info.Mode().IsRegular() || unix.Access(file, unix.X_OK) != nil {
		return fmt.Errorf("%s is not an executable file", file)
	}
	return nil
}

// Needs returns the programs that must run for file to start: a script's
// interpreter, and the one that it asks env for, or an ELF file's loader.
func Needs(file string) ([]string, error) {
	f, _, err := fsutil.OpenRegular(os.OpenFile, file)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil // The kernel runs a binary that its user cannot read.
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	head := make([]byte, 256)
	n, err := f.ReadAt(head, 0)
	if err != nil && err != io.EOF {
		return nil, err
	}
	switch string(head[:min(n, 4)]) {
	case elf.ELFMAG:
		return loader(f)
	case "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe": // Mach-O, thin and universal.
		return nil, nil
	}
	if needs := interpreters(head[:n]); needs != nil {
		return needs, nil
	}
	return nil, fmt.Errorf("%s is neither a binary nor a script that starts with #!", file) //nolint:revive,staticcheck // The mark is part of "#!".
}

func interpreters(head []byte) []string {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	rest, ok := strings.CutPrefix(string(line), "#!")
	// The kernel splits on these two only: a carriage return is part of the name.
	words := strings.FieldsFunc(rest, func(r rune) bool { return r == ' ' || r == '\t' })
	if !ok || len(words) == 0 {
		return nil
	}
	if filepath.Base(words[0]) == "env" {
		for _, word := range words[1:] {
			if word == "-S" || strings.Contains(word, "=") {
				continue
			}
			if !strings.HasPrefix(word, "-") {
				return []string{words[0], word}
			}
			break
		}
	}
	return words[:1]
}

func loader(f *os.File) ([]string, error) {
	binary, err := elf.NewFile(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	for _, p := range binary.Progs {
		if p.Type == elf.PT_INTERP {
			name, err := io.ReadAll(io.LimitReader(p.Open(), unix.PathMax))
			return []string{string(bytes.TrimRight(name, "\x00"))}, err
		}
	}
	return nil, nil
}

// maxDepth is how many interpreters deep Linux goes.
const maxDepth = 5

// Walk calls visit with the file of name, and then of every program that it
// needs. It fails if any of them cannot be run.
func Walk(name, dir, path string, visit func(name, file string)) error {
	return walk(name, dir, path, visit, 0)
}

func walk(name, dir, path string, visit func(name, file string), depth int) error {
	if depth > maxDepth {
		return errors.New("its interpreters form a loop")
	}
	file, err := Find(name, dir, path)
	if err != nil {
		return err
	}
	needs, err := Needs(file)
	if err != nil {
		return err
	}
	visit(name, file)
	for _, need := range needs {
		if err := walk(need, dir, path, visit, depth+1); err != nil {
			// Not wrapped: the program itself was found.
			return fmt.Errorf("it needs %q: %s", need, err.Error())
		}
	}
	return nil
}

// PathIn returns the PATH of an environment.
func PathIn(env []string) string {
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return path
		}
	}
	return ""
}
