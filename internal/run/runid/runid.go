// Package runid makes and recognises the ids of runs.
//
// An id is a time to the second, two characters for the millisecond, and six random
// characters. So ids sort by time, which is how the task graph finds a series' latest
// work. An id from an earlier release has eight random characters, and sorts only to
// the second.
//
// An id has only letters and digits, because Beads takes actor names that differ only
// in punctuation for the same actor.
package runid

import (
	"crypto/rand"
	"strings"
	"time"
)

const (
	timeLayout   = "20060102t150405"
	suffixLength = 8
	// digits are those of base32, in the order in which they sort.
	digits = "234567abcdefghijklmnopqrstuvwxyz"
)

// New returns an id for a run that starts now.
func New() string { return at(time.Now()) }

func at(start time.Time) string {
	ms := start.Nanosecond() / int(time.Millisecond)
	fraction := string([]byte{digits[ms/len(digits)], digits[ms%len(digits)]})
	return start.UTC().Format(timeLayout) + fraction + strings.ToLower(rand.Text()[:suffixLength-len(fraction)])
}

// Valid reports whether text has the form of a run's id.
func Valid(text string) bool {
	return !Time(text).IsZero() && !strings.ContainsAny(text, "/.")
}

// Time returns the second in which the run started, or zero if id is not an id.
func Time(id string) time.Time {
	t, _ := time.Parse(timeLayout, id[:max(len(id)-suffixLength, 0)])
	return t
}

// SplitActor splits the name ACTOR/RUN, under which a run claims a task. For any other name it
// returns the whole name and an empty run.
func SplitActor(name string) (actor, run string) {
	if i := strings.LastIndexByte(name, '/'); i > 0 && Valid(name[i+1:]) {
		return name[:i], name[i+1:]
	}
	return name, ""
}
