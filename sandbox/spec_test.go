package sandbox

import "testing"

// The self-test holds every case that a manifest can set up. No manifest nests
// rules in this way, or leaves the environment to the box alone.

func TestTheDeepestRuleDecides(t *testing.T) {
	root := tree(t, map[string]string{"ws/": "", "docs/page": "x", "docs/private/note": "x", "docs/private/public/note": "x"})
	box := openBox(t, specFor(t, root,
		Rule{Path: "docs", Access: Read}, Rule{Path: "docs/private", Access: Hidden}, Rule{Path: "docs/private/public", Access: Read}))
	hidden := "ENOENT"
	if Native() == Seatbelt {
		hidden = "EPERM"
	}
	for file, answer := range map[string]string{"page": "ok", "private/note": hidden, "private/public/note": "ok"} {
		want(t, file+", unconfined", actUnconfined(root, "read docs/"+file), "ok")
		want(t, file, actIn(t, box, "read ../docs/"+file), answer)
	}
}

func TestNoVariableOfTheCallerReachesACommand(t *testing.T) {
	t.Setenv("MADE_UP_KEY", "made-up")
	want(t, "unconfined", actUnconfined("/", "getenv MADE_UP_KEY"), "ok")
	box := openBox(t, emptySpec(t))
	want(t, "confined", actIn(t, box, "getenv MADE_UP_KEY"), "unset")
	want(t, "a HOME of its own", shell(t, box, `touch "$HOME/a" "$TMPDIR/b"; ls "$HOME"`), "a")
}
