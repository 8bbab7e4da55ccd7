package history

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseSpan parses the flags --since and --until. The span includes both ends.
func ParseSpan(from, until string, now time.Time) (since, before time.Time, err error) {
	if since, _, err = parseWhen(from, now); err != nil {
		return since, before, fmt.Errorf("--since: %w", err)
	}
	if _, before, err = parseWhen(until, now); err != nil {
		return since, before, fmt.Errorf("--until: %w", err)
	}
	if !before.IsZero() && !since.Before(before) {
		err = errors.New("--since is after --until")
	}
	return since, before, err
}

// parseWhen parses a day, a time or an age such as 7d. It returns the start of that period and the
// first second after it. A time without a zone is in now's zone.
func parseWhen(text string, now time.Time) (start, after time.Time, err error) {
	if text == "" {
		return start, after, nil
	}
	if back, ok := map[string]int{"today": 0, "yesterday": 1}[strings.ToLower(text)]; ok {
		text = now.AddDate(0, 0, -back).Format(time.DateOnly)
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	for layout, length := range map[string]time.Duration{"2006-01-02 15:04": time.Minute, time.DateTime: time.Second} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), now.Location()); err == nil {
			return moment, moment.Add(length), nil
		}
	}
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment, moment.Add(time.Second), nil
	}
	unit := map[byte]time.Duration{'h': time.Hour, 'd': 24 * time.Hour, 'w': 7 * 24 * time.Hour}[text[len(text)-1]]
	if n, err := strconv.ParseUint(text[:len(text)-1], 10, 13); err == nil && unit != 0 {
		moment := now.Add(-time.Duration(n) * unit)
		return moment, moment.Add(time.Second), nil
	}
	return start, after, fmt.Errorf("%q is not a day (2026-03-31, today, yesterday), a time (2026-03-31T09:00) or an age (12h, 7d, 2w)", text)
}
