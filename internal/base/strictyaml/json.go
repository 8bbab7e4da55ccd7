package strictyaml

import (
	"encoding/json"
	"strconv"
	"strings"
)

// rewriteJSONEscapes rewrites the strings of a JSON document with escapes that the YAML library
// supports. The library lacks \/ and surrogate pairs. Every value stays on its line.
func rewriteJSONEscapes(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	var out strings.Builder
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	done := 0
	for {
		token, err := decoder.Token()
		if err != nil {
			return out.String() + text[done:]
		}
		if s, ok := token.(string); ok {
			between, _, _ := strings.Cut(text[done:], `"`)
			out.WriteString(between)
			out.WriteString(strconv.QuoteToASCII(s))
			done = int(decoder.InputOffset())
		}
	}
}
