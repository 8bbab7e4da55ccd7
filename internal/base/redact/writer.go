package redact

import (
	"bytes"
	"io"
)

// A Writer passes one stream on with Withheld in place of each secret, however the stream is divided
// into writes. It holds back only the bytes that may be the start of a secret.
type Writer struct {
	secrets Secrets
	to      io.Writer
	held    []byte
	// covered is how many bytes at the start of held belong to a secret that was already replaced.
	covered int
}

// Writer returns a Writer to to. Call Flush at the stream's end.
func (s Secrets) Writer(to io.Writer) *Writer { return &Writer{secrets: s, to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	text := p
	if len(w.held) > 0 {
		w.held = append(w.held, p...)
		text = w.held
	}
	return len(p), w.pass(text, w.unfinished(text))
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.pass(w.held, len(w.held)) }

// unfinished returns where the end of text starts that further text could turn into a secret.
func (w *Writer) unfinished(text []byte) int {
	at := len(text)
	if w.secrets.index != nil {
		at = w.secrets.index().unfinished(text)
	}
	if len(w.secrets.earlier) > 0 {
		// A fingerprint does not say how its secret starts, so the line must be complete.
		at = min(at, max(bytes.LastIndexByte(text, '\n')+1, len(text)-w.secrets.reach()))
	}
	return at
}

// pass writes text up to end, and holds the rest back.
func (w *Writer) pass(text []byte, end int) (err error) {
	done := w.covered
	var out []byte
	for _, m := range w.secrets.Find(text) {
		if m.Start >= end {
			break
		}
		if m.Start >= done {
			out = append(append(out, text[done:m.Start]...), Withheld...)
		}
		done = max(done, m.End)
	}
	if rest := text[min(done, end):end]; out == nil {
		out = rest
	} else {
		out = append(out, rest...)
	}
	if len(out) > 0 {
		_, err = w.to.Write(out)
	}
	w.held, w.covered = append(w.held[:0], text[end:]...), max(done-end, 0)
	return err
}
