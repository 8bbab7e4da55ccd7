package broker

const (
	maxDepth = 5   // deeper than any field of interest
	maxToken = 512 // longer than any key or value of interest
)

// A scanner finds the scalars in a JSON text that arrives in pieces, in fixed
// memory. encoding/json holds each string whole, and one can be many megabytes.
// It does not validate: the text comes from the provider.
type scanner struct {
	depth    int
	keys     [maxDepth]string // the current key at each depth; "" in an array
	objects  [maxDepth]bool
	wantKey  bool
	inString bool
	escaped  bool
	token    [maxToken]byte
	size     int // of the token, which may exceed what is kept
}

// A scalar is a string, number or literal.
type scalar struct {
	path   []string // nil when it lies deeper than maxDepth
	text   []byte   // nil when it is longer than maxToken
	size   int
	quoted bool
}

// step takes one byte, and calls found if it ends a scalar.
func (s *scanner) step(c byte, found func(scalar)) {
	if s.inString {
		if c == '"' && !s.escaped {
			s.end(found)
			s.inString = false
			return
		}
		s.escaped = c == '\\' && !s.escaped
		s.keep(c)
		return
	}
	switch c {
	case '"', '{', '[', '}', ']', ',', ':', ' ', '\t', '\r', '\n':
		if s.size > 0 {
			s.end(found)
		}
		s.punctuate(c)
	default:
		s.keep(c)
	}
}

func (s *scanner) punctuate(c byte) {
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.depth++
		if s.tracked() {
			s.keys[s.depth-1], s.objects[s.depth-1] = "", c == '{'
		}
		s.wantKey = c == '{' && s.tracked()
	case '}', ']':
		s.depth, s.wantKey = max(s.depth-1, 0), false
	case ',':
		s.wantKey = s.tracked() && s.objects[s.depth-1]
	}
}

func (s *scanner) tracked() bool { return s.depth > 0 && s.depth <= maxDepth }

func (s *scanner) keep(c byte) {
	if s.size < maxToken {
		s.token[s.size] = c
	}
	s.size++
}

func (s *scanner) end(found func(scalar)) {
	v := scalar{size: s.size, quoted: s.inString}
	if s.size <= maxToken {
		v.text = s.token[:s.size]
	}
	s.size = 0
	if s.wantKey {
		s.keys[s.depth-1], s.wantKey = string(v.text), false
		return
	}
	if s.tracked() {
		v.path = s.keys[:s.depth]
	}
	found(v)
}
