package task

import "strings"

// SameActor compares names as bd does: two hyphens are a slash, and any other
// run of dots, hyphens and underscores is like any such run.
func SameActor(a, b string) bool { return plainActor(a) == plainActor(b) }

func plainActor(name string) (plain string) {
	const joiners = "._-"
	for {
		at := strings.IndexAny(name, joiners)
		if at < 0 {
			return plain + name
		}
		rest, joiner := strings.TrimLeft(name[at:], joiners), "_"
		if name[at:len(name)-len(rest)] == "--" {
			joiner = "/"
		}
		plain, name = plain+name[:at]+joiner, rest
	}
}
