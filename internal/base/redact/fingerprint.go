package redact

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

// Fingerprints let another process recognise secrets that it was never given. They hold salted,
// keyed hashes and lengths. Whoever also has the key can test a guess of a secret, or of its start.
type Fingerprints struct {
	Salt []byte `json:"salt"`
	// Check is the hash of no text, which shows whether a key is the right one.
	Check  []byte        `json:"check"`
	Prints []fingerprint `json:"prints"`
}

// A fingerprint stands for one normalized text.
type fingerprint struct {
	Kind   string `json:"kind"`
	Length int    `json:"length"`
	// Hint is 16 bits of a rolling hash of the text's start. Sum is computed only where Hint matches.
	Hint uint16 `json:"hint"`
	Sum  []byte `json:"sum"`
}

// window returns how many leading bytes the hint covers.
func (f fingerprint) window() int { return min(f.Length, prefixLength) }

// A hasher computes the hashes for one key and one salt.
type hasher struct {
	key []byte
	// base is the rolling hash's multiplier.
	base uint64
}

func newHasher(key, salt []byte) hasher {
	h := hasher{key: hasher{key: key}.sum(salt)}
	h.base = binary.LittleEndian.Uint64(h.sum([]byte("\nbase"))) | 1 // No normalized text has a line break.
	return h
}

func (h hasher) sum(text []byte) []byte {
	mac := hmac.New(sha256.New, h.key)
	mac.Write(text)
	return mac.Sum(nil)[:16]
}

func (h hasher) roll(text []byte) (rolling uint64) {
	for _, c := range text {
		rolling = rolling*h.base + uint64(c)
	}
	return rolling
}

func (h hasher) hint(rolling uint64) uint16 { return uint16((rolling ^ rolling>>32) * h.base >> 48) }

// Fingerprints returns the fingerprints of the secrets that s knows by value.
func (s Secrets) Fingerprints(key []byte) Fingerprints {
	f := Fingerprints{Salt: []byte(rand.Text())}
	h := newHasher(key, f.Salt)
	f.Check = h.sum(nil)
	for _, p := range s.patterns {
		for _, length := range slices.Compact([]int{p.enough, len(p.text)}) {
			text, one := []byte(p.text[:length]), fingerprint{Kind: p.kind, Length: length}
			one.Hint, one.Sum = h.hint(h.roll(text[:one.window()])), h.sum(text)
			f.Prints = append(f.Prints, one)
		}
	}
	return f
}

// WithFingerprints returns a Filter that also finds the secrets of f. It fails if f is damaged, or was
// made with another key.
func (s Filter) WithFingerprints(key []byte, f Fingerprints) (Filter, error) {
	r := &recognizer{hasher: newHasher(key, f.Salt), byWindow: map[int]*hints{}}
	if !hmac.Equal(f.Check, r.sum(nil)) {
		return s, errors.New("the fingerprints were made with another key")
	}
	for _, one := range f.Prints {
		const maxLength = 16 << 20 // No system allows a variable of this size.
		if one.Length < minSecretLength || one.Length > maxLength {
			return s, errors.New("a fingerprint is damaged")
		}
		if r.byWindow[one.window()] == nil {
			r.byWindow[one.window()] = &hints{prints: map[uint16][]fingerprint{}}
		}
		r.byWindow[one.window()].add(one)
		r.longest = max(r.longest, one.Length)
	}
	s.Known.earlier = append(slices.Clip(s.Known.earlier), r)
	return s, nil
}

// A recognizer finds the texts of one set of fingerprints. It makes one pass for each size of window.
type recognizer struct {
	hasher
	byWindow map[int]*hints
	longest  int
}

// hints holds fingerprints by their hint.
type hints struct {
	// present has a bit for each key of prints.
	present [1 << 16 / 64]uint64
	prints  map[uint16][]fingerprint
}

func (h *hints) add(f fingerprint) {
	h.present[f.Hint/64] |= 1 << (f.Hint % 64)
	h.prints[f.Hint] = append(h.prints[f.Hint], f)
}

func (r *recognizer) find(original []byte) (found []Match) {
	text := []byte(normalize(string(original)))
	for window, hints := range r.byWindow {
		if len(text) < window {
			continue
		}
		// leading is the weight of a window's first byte.
		leading := r.roll(append([]byte{1}, make([]byte, window-1)...))
		rolling := r.roll(text[:window-1])
		for start := 0; start+window <= len(text); start++ {
			rolling = rolling*r.base + uint64(text[start+window-1])
			if hint := r.hint(rolling); hints.present[hint/64]&(1<<(hint%64)) != 0 {
				for _, f := range hints.prints[hint] {
					if end := start + f.Length; end <= len(text) && bytes.Equal(f.Sum, r.sum(text[start:end])) {
						found = append(found, Match{start, end, f.Kind})
					}
				}
			}
			rolling -= leading * uint64(text[start])
		}
	}
	return inOriginal(original, found)
}

// inOriginal turns places in a normalized text into places in the original.
func inOriginal(original []byte, found []Match) []Match {
	if len(found) == 0 {
		return nil
	}
	var places []int
	for i, c := range original {
		if !isLineBreak(c) {
			places = append(places, i)
		}
	}
	for i, m := range found {
		found[i].Start, found[i].End = places[m.Start], places[m.End-1]+1
	}
	return found
}
