package sources

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strconv"
)

const (
	longLine = 16 << 20
	// maxText has room for the longest path, even with its characters escaped.
	maxText = 32 << 10
	maxWord = 64
)

// A decoder picks a few values out of JSON records in fixed memory. The JSON libraries hold each
// string whole, and a tool's output can be 100 MB.
//
// A value that the caller does not ask for is skipped, and is checked only for closed strings and
// brackets. A value of an unexpected type reads as zero.
type decoder struct {
	in   *bufio.Reader
	mark func(Mark)
	// whole makes the file one record. Otherwise each line is one.
	whole bool
	err   error

	// window is the unread part of the current chunk. last says that this chunk is the record's
	// last.
	window    []byte
	last, eof bool
	length    int
	// bad says that the record is not valid JSON. unread says that the next value has not been
	// consumed yet.
	bad, unread bool
	kept        []byte
}

// records reads to the end of the file. It calls parse for each record, and then apply if the
// record was valid.
func (d *decoder) records(parse, apply func()) {
	if bom, _ := d.in.Peek(3); string(bom) == "\ufeff" {
		_, _ = d.in.Discard(3)
	}
	for !d.eof {
		d.window, d.last, d.length, d.bad = nil, false, 0, false
		first, ok := d.peek()
		if !ok {
			continue
		}
		d.bad = first != '{'
		if !d.bad {
			parse()
		}
		_, more := d.peek()
		for d.window = nil; d.fill(); {
			d.window = nil
		}
		if d.length > longLine && !d.whole {
			d.mark(LongLine)
		}
		switch {
		case !d.bad && !more:
			apply()
		case d.eof:
			d.mark(Torn)
		default:
			d.mark(Damaged)
		}
	}
}

// fill reports whether the record has more bytes, which are then in the window.
func (d *decoder) fill() bool {
	for len(d.window) == 0 && !d.last {
		var err error
		d.window, err = d.in.ReadSlice('\n')
		d.length += len(d.window)
		switch {
		case err == nil:
			d.last = !d.whole
		case errors.Is(err, io.EOF):
			d.last, d.eof = true, true
		case !errors.Is(err, bufio.ErrBufferFull):
			d.last, d.eof, d.err = true, true, err
		}
	}
	return len(d.window) > 0
}

// peek returns the next byte that is not white space.
func (d *decoder) peek() (byte, bool) {
	for !d.bad && (len(d.window) > 0 || d.fill()) {
		if c := d.window[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c, true
		}
		d.window = d.window[1:]
	}
	return 0, false
}

// take consumes c if it is next.
func (d *decoder) take(c byte) bool {
	next, ok := d.peek()
	ok = ok && next == c
	if ok {
		d.window, d.unread = d.window[1:], false
	}
	return ok
}

func (d *decoder) expect(c byte) bool {
	d.bad = !d.take(c)
	return !d.bad
}

// members calls each for every member of an object or array.
func (d *decoder) members(open, end byte, each func()) {
	if !d.take(open) || d.take(end) {
		return
	}
	for more := true; more; more = d.take(',') {
		d.unread = true
		each()
		if d.unread {
			d.skip()
		}
	}
	d.expect(end)
}

// fields yields each key of an object. A key's bytes are valid only until its value is read. The
// loop must not break.
func (d *decoder) fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		d.members('{', '}', func() {
			if !d.expect('"') {
				return
			}
			d.quoted(maxWord)
			if d.expect(':') {
				d.unread = true
				yield(d.kept)
			}
		})
	}
}

// field calls read at the value that the keys lead to.
func (d *decoder) field(read func(), keys ...string) {
	if len(keys) == 0 {
		read()
		return
	}
	for key := range d.fields() {
		if string(key) == keys[0] {
			d.field(read, keys[1:]...)
		}
	}
}

func (d *decoder) items(each func()) { d.members('[', ']', each) }

// quoted reads the rest of a string, and keeps at most limit bytes of it, still escaped.
func (d *decoder) quoted(limit int) {
	d.kept = d.kept[:0]
	for escaped := false; len(d.window) > 0 || d.fill(); {
		part, rest, found := d.window, []byte(nil), false
		if i := bytes.IndexByte(part, '"'); i >= 0 {
			part, rest, found = part[:i], part[i+1:], true
		}
		slashes := 0
		for slashes < len(part) && part[len(part)-1-slashes] == '\\' {
			slashes++
		}
		// A run of backslashes may have begun in the previous chunk.
		escaped = (slashes%2 == 1) != (escaped && slashes == len(part))
		closed := found && !escaped
		if found && escaped {
			part, escaped = d.window[:len(part)+1], false
		}
		if room := limit - len(d.kept); room > 0 {
			d.kept = append(d.kept, part[:min(room, len(part))]...)
		}
		d.window = rest
		if closed {
			return
		}
	}
	d.bad = true
}

// literal reads a number, true, false or null. It returns nothing for any other value.
func (d *decoder) literal() []byte {
	d.kept = d.kept[:0]
	for d.peek(); !d.bad && d.fill(); d.window = d.window[1:] {
		c := d.window[0]
		if (c < '0' || c > '9') && (c < 'a' || c > 'z') && c != '-' && c != '+' && c != '.' && c != 'E' {
			break
		}
		d.unread = false
		if len(d.kept) < maxWord {
			d.kept = append(d.kept, c)
		}
	}
	return d.kept
}

// skip passes over a value without recursion, however deep it is.
func (d *decoder) skip() {
	if len(d.literal()) > 0 {
		return
	}
	d.unread = false
	if c, _ := d.peek(); c != '"' && c != '{' && c != '[' {
		d.bad = true
	}
	for depth := 0; !d.bad; {
		d.bad = len(d.window) == 0 && !d.fill()
		if d.bad {
			return
		}
		c := d.window[0]
		d.window = d.window[1:]
		switch c {
		case '"':
			d.quoted(0)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return
		}
	}
}

// word returns the first maxWord bytes of a string, still escaped.
func (d *decoder) word() string {
	if !d.take('"') {
		return ""
	}
	d.quoted(maxWord)
	return string(d.kept)
}

// text returns a decoded string, or "" if it is longer than any path.
func (d *decoder) text() (s string) {
	if !d.take('"') {
		return ""
	}
	d.quoted(maxText)
	if len(d.kept) == maxText || json.Unmarshal([]byte(`"`+string(d.kept)+`"`), &s) != nil {
		return ""
	}
	return s
}

// number returns a whole number that is not negative, or else -1.
func (d *decoder) number() int {
	if n, err := strconv.Atoi(string(d.literal())); err == nil && n >= 0 {
		return n
	}
	return -1
}

func (d *decoder) isTrue() bool { return string(d.literal()) == "true" }

// isSet reports whether the value is anything but null.
func (d *decoder) isSet() bool { return string(d.literal()) != "null" }
