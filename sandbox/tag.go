package sandbox

import "path/filepath"

// Tag returns the text with which macOS ends each log message about something
// that this box denied. It is empty on the other back ends, which log nothing.
func (b *Box) Tag() string {
	if Native() != Seatbelt {
		return ""
	}
	return filepath.Base(b.private)
}
