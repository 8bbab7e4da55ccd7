package redact

import "encoding/binary"

// A pattern is one spelling of a secret.
type pattern struct {
	// text is normalized.
	text string
	// enough is how many leading bytes of text make a match.
	enough int
	kind   string
}

// gramLength is the number of bytes in a gram, the unit that an index looks up.
const gramLength = 4

// An index finds many patterns in one pass. It reads only one gram in every stride bytes of a text.
// The stride is short enough that a gram falls within the shortest match.
type index struct {
	stride, longest int
	// maybe has a bit for the hash of each key of grams, which rules out nearly all others quickly.
	maybe [1 << 16 / 64]uint64
	// grams holds the first stride grams of each pattern.
	grams map[uint32][]occurrence
	// starting holds the patterns by their first byte.
	starting map[byte][]*pattern
}

// An occurrence is a gram's place in a pattern.
type occurrence struct {
	pattern *pattern
	offset  int
}

func newIndex(patterns []pattern) *index {
	x := &index{stride: prefixLength, grams: map[uint32][]occurrence{}, starting: map[byte][]*pattern{}}
	for _, p := range patterns {
		x.stride, x.longest = min(x.stride, p.enough-gramLength+1), max(x.longest, len(p.text))
	}
	for i := range patterns {
		p := &patterns[i]
		x.starting[p.text[0]] = append(x.starting[p.text[0]], p)
		for offset := range x.stride {
			gram := binary.LittleEndian.Uint32([]byte(p.text[offset:offset+gramLength])) | caseBits
			x.grams[gram] = append(x.grams[gram], occurrence{p, offset})
			x.maybe[hashGram(gram)/64] |= 1 << (hashGram(gram) % 64)
		}
	}
	return x
}

// caseBits are the bits of a gram in which upper and lower case differ.
const caseBits = 0x20202020

func hashGram(gram uint32) uint32 { return gram * 2654435761 >> 16 }

func (x *index) find(text []byte) (found []Match) {
	for at := 0; at+gramLength <= len(text); at += x.stride {
		gram := binary.LittleEndian.Uint32(text[at:])
		// This is true if a byte is at most '\r', and so may be a line break.
		if (gram-0x0e0e0e0e)&^gram&0x80808080 != 0 {
			at, gram = gramAcrossLines(text, at)
		}
		gram |= caseBits
		if h := hashGram(gram); x.maybe[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		for _, o := range x.grams[gram] {
			start := stepBack(text, at, o.offset)
			if start < 0 {
				continue
			}
			if matched, length := o.pattern.agree(text[start:]); matched >= o.pattern.enough {
				found = append(found, Match{start, start + length, o.pattern.kind})
			}
		}
	}
	return found
}

// gramAcrossLines returns the first gram at or after at, leaving out line breaks, and where it starts.
func gramAcrossLines(text []byte, at int) (start int, gram uint32) {
	for at < len(text) && isLineBreak(text[at]) {
		at++
	}
	for i, n := at, 0; i < len(text) && n < gramLength; i++ {
		if !isLineBreak(text[i]) {
			gram |= uint32(text[i]) << (8 * n)
			n++
		}
	}
	return at, gram
}

// stepBack returns the position n bytes before at, not counting line breaks, or -1.
func stepBack(text []byte, at, n int) int {
	for n > 0 {
		if at--; at < 0 {
			return -1
		}
		if !isLineBreak(text[at]) {
			n--
		}
	}
	return at
}

// agree returns how many bytes of the pattern text starts with, and how many bytes of text they take up.
func (p *pattern) agree(text []byte) (matched, length int) {
	for i := 0; i < len(text) && matched < len(p.text); i++ {
		if isLineBreak(text[i]) {
			continue
		}
		if lower(text[i]) != p.text[matched] {
			break
		}
		matched, length = matched+1, i+1
	}
	return matched, length
}

// unfinished returns the start of the longest end of text that further text could turn into a
// secret. It returns len(text) if there is none.
func (x *index) unfinished(text []byte) int {
	end := len(text)
	for end > 0 && isLineBreak(text[end-1]) {
		end--
	}
	// Many lines end in a secret's first letters by chance, and a reader must not have to wait for those.
	least := 1
	if end < len(text) {
		least = gramLength
	}
	for start := max(len(text)-2*x.longest, 0); start < end; start++ {
		for _, p := range x.starting[lower(text[start])] {
			if matched, length := p.agree(text[start:]); start+length == end && least <= matched && matched < len(p.text) {
				return start
			}
		}
	}
	return len(text)
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// normalize returns text without line breaks, and with its ASCII letters in lower case.
func normalize(text string) string {
	b := make([]byte, 0, len(text))
	for i := range len(text) {
		if !isLineBreak(text[i]) {
			b = append(b, lower(text[i]))
		}
	}
	return string(b)
}
