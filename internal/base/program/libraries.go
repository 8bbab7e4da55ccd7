package program

import (
	"debug/elf"
	"debug/macho"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
)

// IsBinary reports whether file is a compiled program, and not a script.
func IsBinary(file string) bool {
	f, _, err := fsutil.OpenRegular(os.OpenFile, file)
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [4]byte
	_, err = f.ReadAt(magic[:], 0)
	return err == nil && (string(magic[:]) == elf.ELFMAG || isMachO(string(magic[:])))
}

// isMachO reports whether a file's first four bytes are those of a thin or universal macOS program.
func isMachO(magic string) bool { return magic == "\xcf\xfa\xed\xfe" || magic == "\xca\xfe\xba\xbe" }

// Libraries returns the shared libraries in the lib and lib64 of prefix that file links to,
// directly or through each other.
func Libraries(file, prefix string) (found []string) {
	for queue := []string{file}; len(queue) > 0; queue = queue[1:] {
		for _, name := range imports(queue[0]) {
			for _, dir := range []string{"lib", "lib64"} {
				library := filepath.Join(prefix, dir, filepath.Base(name))
				if !slices.Contains(found, library) && IsBinary(library) {
					found, queue = append(found, library), append(queue, library)
				}
			}
		}
	}
	return found
}

// imports returns the libraries that a binary names. It returns none for a file that it cannot parse.
func imports(file string) (names []string) {
	f, _, err := fsutil.OpenRegular(os.OpenFile, file)
	if err != nil {
		return nil
	}
	defer f.Close()
	if binary := parse(f); binary != nil {
		names, _ = binary.ImportedLibraries()
	}
	return names
}

type importer interface{ ImportedLibraries() ([]string, error) }

func parse(f io.ReaderAt) importer {
	if binary, err := elf.NewFile(f); err == nil {
		return binary
	}
	if binary, err := macho.NewFile(f); err == nil {
		return binary
	}
	if universal, err := macho.NewFatFile(f); err == nil {
		return universal.Arches[0]
	}
	return nil
}
