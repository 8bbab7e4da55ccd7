package lfs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A packet is its own length in four hexadecimal digits, and then its data. "0000" ends a series.
const (
	packetHeader  = 4
	maxPacketData = 65516
)

// readPacket returns a packet's data, or io.EOF at the end of a series.
func readPacket(in io.Reader) ([]byte, error) {
	var header [packetHeader]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	length, err := strconv.ParseUint(string(header[:]), 16, 16)
	if err == nil && length == 0 {
		return nil, io.EOF
	} else if err != nil || length < packetHeader {
		return nil, fmt.Errorf("git sent the packet header %q", header)
	}
	data := make([]byte, length-packetHeader)
	if _, err := io.ReadFull(in, data); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return data, nil
}

// readList reads a series of text packets.
func readList(in io.Reader) (lines []string, err error) {
	for {
		data, err := readPacket(in)
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, strings.TrimSuffix(string(data), "\n"))
	}
}

// A packetReader reads the data of one series.
type packetReader struct {
	in   io.Reader
	rest []byte
	err  error
}

func (r *packetReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.rest, r.err = readPacket(r.in)
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// A packetWriter writes data as packets.
type packetWriter struct{ out *bufio.Writer }

func (w packetWriter) Write(p []byte) (n int, err error) {
	for data := range slices.Chunk(p, maxPacketData) {
		fmt.Fprintf(w.out, "%04x", packetHeader+len(data))
		if _, err := w.out.Write(data); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

// list writes a packet for each line, ends the series, and sends it.
func (w packetWriter) list(lines ...string) error {
	for _, line := range lines {
		fmt.Fprintln(w, line)
	}
	fmt.Fprint(w.out, "0000")
	return w.out.Flush() // This also returns any earlier error.
}
