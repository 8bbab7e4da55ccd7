package report

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// ReadObject reads one JSON object of into's fields, and nothing else. Its
// errors quote nothing that the screen would refuse.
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
