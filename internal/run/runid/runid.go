// Package runid makes and recognises the ids of runs.
//
// An id is a time followed by random characters, so ids sort by time. It has only
// letters and digits, because Beads takes actor names that differ only in
// punctuation for the same actor.
package runid

import (
	"crypto/rand"
	"strings"
	"time"
)

const (
	timeLayout   = "20060102t150405"
	randomLength = 8
)

// New returns an id for a run that starts now.
func New() string {
	return time.Now().UTC().Format(timeLayout) + strings.ToLower(rand.Text()[:randomLength])
}

// Valid reports whether text has the form of a run's id.
func Valid(text string) bool {
	return !Time(text).IsZero() && !strings.ContainsAny(text, "/.")
}

// Time returns the second in which the run started, or zero if id is not an id.
func Time(id string) time.Time {
	t, _ := time.Parse(timeLayout, id[:max(len(id)-randomLength, 0)])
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
