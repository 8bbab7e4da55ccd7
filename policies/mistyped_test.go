package policies

import "testing"

func TestMistypedPatternsAreRefused(t *testing.T) {
	for pattern, says := range map[string]string{
		"a.txt, b.json": "several", "a,b": "several", "a.txt,": "several", "a;b": "several", "a|b": "several", "a，b": "several", "[a.txt, b]": "several",
		"a.txt b.json": "several", "*.db .cache": "several", "keys/ notes/": "several", "a.txt - b.txt": "several",
		"“a.txt”": "curly", "‘a.txt’": "curly", "!“a”": "curly", "«a»": "curly", `"a"`: "quote", "'a'": "quote", "`a`": "quote",
		"a\u00a0b": "invisible", "\u200ba": "invisible", "＊.db": "full-width", "-a.txt": "list", "– a": "list", "• a": "list", "* a": "list",
		"/Users/me/app/a": "absolute", "/srv/app/a": "absolute", "C:/app/a": "absolute", "a.txt.": "full stop",
		"a # mine": "comment", "#a": "comment", "$HOME/a": "variable", "%HOME%/a": "variable", "^a": "regular expression", "a.db$": "regular expression",
	} {
		_, err := NewHider([]string{pattern})
		wantFinding(t, err, "hide-invalid", 0, says)
	}
}

func TestUnusualNamesCanStillBeHidden(t *testing.T) {
	for _, pattern := range []string{"My Documents/", "pay slip.pdf", "v1.2 notes.txt", "Ann’s.txt", "Ann's.txt", "a-b", "/home/a", "./home/a/b", "#*#", "a[,;]b", `a\,b`, `a.txt\ b.txt`, "~$*.docx"} {
		_, err := NewHider([]string{pattern})
		check(t, err)
	}
	for _, name := range []string{"a, b.txt", "a.txt b.txt", "[a]*?{b}", `"a" #1`, "-a", "$a$", "a;b|c"} {
		h, err := NewHider([]string{"/" + Escape(name)})
		if err != nil || !h.Hides(name, false) {
			t.Errorf("the escaped %q does not match: %v", name, err)
		}
	}
}
