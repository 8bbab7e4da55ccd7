package task

import "strings"

// SameActor reports whether bd treats a and b as the same actor. bd reads two hyphens as a slash, and
// treats all other runs of dots, hyphens and underscores as equal. So "a.b" is the same as "a_b", and
// "a--b" as "a/b".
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
