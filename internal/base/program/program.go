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
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// ErrNotFound means that no file has the program's name.
var ErrNotFound = errors.New("not found")

// Find returns the executable that a process would run for name, given its working folder dir and
// its PATH. Relative PATH entries are skipped.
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

// Needs returns the programs that must run for file to start. For a script, that is its interpreter
// and, if the interpreter is env, the program that env runs. For an ELF file, it is the loader.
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
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch magic := string(head[:min(n, 4)]); {
	case magic == elf.ELFMAG:
		return loader(f)
	case isMachO(magic):
		return nil, nil
	}
	if needs := interpreters(head[:n], runtime.GOOS); needs != nil {
		return needs, nil
	}
	return nil, fmt.Errorf("%s is neither a binary nor a script that starts with #!", file) //nolint:revive,staticcheck // The mark is part of "#!".
}

// interpreters returns the programs that a #! line names, parsing the line as the kernel of goos
// does.
func interpreters(head []byte, goos string) []string {
	// The kernel splits on these two only: a carriage return is part of the name.
	const blanks = " \t"
	line, ok := strings.CutPrefix(string(head), "#!")
	if end := strings.IndexAny(line, "\n\x00"); end >= 0 {
		line = line[:end]
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(blanks, r) })
	if !ok || len(words) == 0 {
		return nil
	}
	interpreter, args := words[0], words[1:]
	if goos == "linux" && len(args) > 1 && args[0] != "-S" {
		// Linux passes the rest of the line as one argument.
		args = []string{strings.Trim(strings.TrimLeft(line, blanks)[len(interpreter):], blanks)}
	}
	if !strings.Contains(interpreter, "/") {
		interpreter = "./" + interpreter // The kernel does not search PATH.
	}
	if name := envRuns(args); name != "" && filepath.Base(interpreter) == "env" {
		return []string{interpreter, name}
	}
	return []string{interpreter}
}

// envRuns returns the program that env looks up on PATH, or "" if options or quoting make that
// uncertain.
func envRuns(args []string) string {
	for _, arg := range args {
		switch {
		case arg == "-S":
		case strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "PATH="), strings.ContainsAny(arg, `"'$\`):
			return ""
		case !strings.Contains(arg, "="):
			return arg
		}
	}
	return ""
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

// maxDepth is Linux's limit on a chain of interpreters.
const maxDepth = 5

// Walk calls visit for the program called name, and then recursively for every program that it
// needs, with depth one higher. It fails if any of them cannot be run.
func Walk(name, dir, path string, visit func(name, file string, depth int)) error {
	return walk(name, dir, path, visit, 0)
}

func walk(name, dir, path string, visit func(name, file string, depth int), depth int) error {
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
	visit(name, file, depth)
	for _, need := range needs {
		if err := walk(need, dir, path, visit, depth+1); err != nil {
			// The error is not wrapped, since ErrNotFound would say that the program itself is
			// missing.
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
