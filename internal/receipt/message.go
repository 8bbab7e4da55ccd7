package receipt

import "strings"

// Trailer goes before the envelope in a commit's message.
const Trailer = "Agentflow-Receipt:"

// Line returns the receipt as a line of a commit's message.
func (r *Receipt) Line() string { return Trailer + " " + r.text + "\n" }

// Find returns the envelopes in a commit's message, in order. It does not check them: pass each to
// Open. A line may be indented, as it is in the message that Git proposes for a squash. It may also
// be wrapped at its space, which leaves the envelope on the line after the Trailer.
func Find(message string) (envelopes []string) {
	for message != "" {
		var line string
		line, message, _ = strings.Cut(message, "\n")
		next, _, _ := strings.Cut(message, "\n")
		switch line, next = strings.TrimSpace(line), strings.TrimSpace(next); {
		case len(line) < len(Trailer):
		case strings.EqualFold(line[len(line)-len(Trailer):], Trailer) && strings.HasPrefix(next, "{"):
			envelopes = append(envelopes, next)
		case strings.EqualFold(line[:len(Trailer)], Trailer):
			envelopes = append(envelopes, strings.TrimSpace(line[len(Trailer):]))
		}
	}
	return envelopes
}
