package receipt

import "strings"

// Trailer goes before the envelope in a commit's message.
const Trailer = "Agentflow-Receipt:"

// Line returns the receipt as a line of a commit's message.
func (r *Receipt) Line() string { return Trailer + " " + r.text + "\n" }

// Find returns the envelopes in a commit's message, in order. It does not check them: pass each to
// Open. A line may be indented, as it is in the message that Git proposes for a squash.
func Find(message string) (envelopes []string) {
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		if len(line) >= len(Trailer) && strings.EqualFold(line[:len(Trailer)], Trailer) {
			envelopes = append(envelopes, strings.TrimSpace(line[len(Trailer):]))
		}
	}
	return envelopes
}
