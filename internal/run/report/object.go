package report

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// ReadObject decodes one JSON object into into. It rejects unknown fields, and any text after the
// object. Its errors never quote text that a redact.Filter would reject.
func ReadObject(from io.Reader, into any) error {
	data, err := io.ReadAll(io.LimitReader(from, maxMessage+1))
	text := strings.TrimPrefix(string(data), "\ufeff")
	switch {
	case err != nil:
		return err
	case len(data) > maxMessage:
		return fmt.Errorf("it has more than %d bytes; leave out logs and transcripts", maxMessage)
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty, and no flag was given")
	}
	return decodeWhole(text, into)
}
