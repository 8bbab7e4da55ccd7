package agent

import "bytes"

const maxEventBytes = 8 << 20

// A lineBuffer collects a CLI's output into lines of at most maxEventBytes.
type lineBuffer struct {
	line []byte
	// skipping is set if the line is too long, and line lacks its end.
	skipping bool
}

// split adds p to the buffer. It calls endLine for each complete line, which must call reset.
func (b *lineBuffer) split(p []byte, endLine func()) {
	for piece := range bytes.Lines(p) {
		b.skipping = b.skipping || len(b.line)+len(piece) > maxEventBytes
		if !b.skipping {
			b.line = append(b.line, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			endLine()
		}
	}
}

func (b *lineBuffer) reset() { b.line, b.skipping = b.line[:0], false }
