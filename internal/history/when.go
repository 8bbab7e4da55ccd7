package history

import (
	"fmt"
	"strconv"
	"time"
)

// ParseWhen reads a day, a moment or an age such as 7d. It returns the start of
// that time and the first second after it. A day is one in now's time zone.
func ParseWhen(text string, now time.Time) (start, after time.Time, err error) {
	if text == "" {
		return start, after, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment, moment.Add(time.Second), nil
	}
	unit := map[byte]time.Duration{'h': time.Hour, 'd': 24 * time.Hour, 'w': 7 * 24 * time.Hour}[text[len(text)-1]]
	if n, err := strconv.ParseUint(text[:len(text)-1], 10, 13); err == nil && unit != 0 {
		moment := now.Add(-time.Duration(n) * unit)
		return moment, moment.Add(time.Second), nil
	}
	return start, after, fmt.Errorf("%q is not a day (2026-03-31), a time (2026-03-31T09:00:00Z) or an age (12h, 7d, 2w)", text)
}
