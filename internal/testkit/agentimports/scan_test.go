package agentimports

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/macho"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// A binary is one Mach-O file for arm64.
type binary struct {
	// name is its path. An embedded file follows its container after " > ".
	name string
	// symbols holds its imports and its C strings. A program that loads a
	// framework with dlopen has the functions' names only as strings.
	symbols []string
}

var (
	machoARM64 = []byte{0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 1}
	gzipMagic  = []byte{0x1f, 0x8b, 0x08}
	zstdMagic  = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// scan returns every binary in data: the file itself, a slice of a universal
// file, and what is embedded as it is or in gzip, zstd or compressed tar.
func scan(name string, data []byte) ([]binary, error) {
	var found []binary
	for at := range offsets(data, machoARM64) {
		file, err := macho.NewFile(bytes.NewReader(data[at:]))
		if err != nil {
			return nil, fmt.Errorf("%s, at byte %d: %w", name, at, err)
		}
		b := binary{name: name}
		if at > 0 {
			b.name += " > " + installName(file)
		}
		if b.symbols, err = symbolsOf(file); err != nil {
			return nil, fmt.Errorf("%s: %w", b.name, err)
		}
		found = append(found, b)
	}
	for stream := range decompressed(data) {
		inner, err := scanStream(name, stream)
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	return found, nil
}

// scanStream scans each member of a tar archive, or else the stream as a whole.
func scanStream(container string, stream []byte) ([]binary, error) {
	archive := tar.NewReader(bytes.NewReader(stream))
	header, err := archive.Next()
	if err != nil {
		return scan(container+" > compressed data", stream)
	}
	var found []binary
	for ; err == nil; header, err = archive.Next() {
		data, err := io.ReadAll(archive)
		if err != nil {
			return nil, fmt.Errorf("%s > %s: %w", container, header.Name, err)
		}
		inner, err := scan(container+" > "+header.Name, data)
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the archive in %s: %w", container, err)
	}
	return found, nil
}

// decompressed yields the content of each gzip and zstd stream in data.
func decompressed(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := range offsets(data, gzipMagic) {
			reader, err := gzip.NewReader(bytes.NewReader(data[at:]))
			if err != nil {
				continue
			}
			reader.Multistream(false)
			// These three bytes also occur by chance. The checksum tells.
			if stream, err := io.ReadAll(reader); err == nil && !yield(stream) {
				return
			}
		}
		for at := range offsets(data, zstdMagic) {
			reader, err := zstd.NewReader(bytes.NewReader(data[at:]), zstd.WithDecoderConcurrency(1))
			if err != nil {
				continue
			}
			// The reader always fails on the bytes that follow the stream.
			stream, _ := io.ReadAll(reader)
			reader.Close()
			if !yield(stream) {
				return
			}
		}
	}
}

// offsets yields each position of magic in data.
func offsets(data, magic []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at++ {
			next := bytes.Index(data[at:], magic)
			at += next
			if next < 0 || !yield(at) {
				return
			}
		}
	}
}

// installName returns the file name that a library records for itself.
func installName(file *macho.File) string {
	const lcIDDylib = 0xd // debug/macho does not decode this load command.
	for _, load := range file.Loads {
		if raw := load.Raw(); len(raw) >= 12 && file.ByteOrder.Uint32(raw) == lcIDDylib {
			name, _, _ := bytes.Cut(raw[min(int(file.ByteOrder.Uint32(raw[8:])), len(raw)):], []byte{0})
			return path.Base(string(name))
		}
	}
	return "unnamed"
}

// symbolsOf returns a file's imports, without the linker's prefixes, and its C strings.
func symbolsOf(file *macho.File) ([]string, error) {
	symbols, err := file.ImportedSymbols()
	if err != nil {
		return nil, err
	}
	for i, symbol := range symbols {
		symbols[i] = strings.TrimPrefix(strings.TrimPrefix(symbol, "_"), "OBJC_CLASS_$_")
	}
	for _, section := range file.Sections {
		if section.Name != "__cstring" {
			continue
		}
		data, err := section.Data()
		if err != nil {
			return nil, err
		}
		symbols = append(symbols, strings.Split(string(data), "\x00")...)
	}
	return symbols, nil
}
