package ui

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestLineAndText(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"é 日本 \\ \"q\" \uFFFD", "é 日本 \\ \"q\" \uFFFD", "é 日本 \\ \"q\" \uFFFD"},
		{"a\tb\r\nc\n", `a\tb\r\nc\n`, "a\tb\nc\n"},
		{"\x1b[2J\rx", `\x1b[2J\rx`, `\x1b[2J\rx`},
		{"\u009b\u202e\u2028\xff\x7f", `\u009b\u202e\u2028\xff\x7f`, `\u009b\u202e\u2028\xff\x7f`},
	} {
		if line, text := Line(c.in), Text(c.in); line != c.line || text != c.text {
			t.Errorf("%q: got %q and %q, want %q and %q", c.in, line, text, c.line, c.text)
		}
	}
}

func TestWordSurvivesAShell(t *testing.T) {
	for _, word := range []string{"", "t-1.2", "a b", "it's", "$HOME", "*", "~", "a;b", "a\nb", `\`, "#"} {
		out, err := exec.Command("/bin/sh", "-c", "printf '[%s]' "+Word(word)).Output()
		if err != nil || string(out) != "["+word+"]" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
	if got := Word("src/a-1.go"); got != "src/a-1.go" {
		t.Errorf("a plain word became %s", got)
	}
}

// However a stream is cut into writes, it reads as the whole text does.
func FuzzEscaper(f *testing.F) {
	f.Add("é日本😀\r\n\x1b[0m\xe6\x97x\r\r\n", uint8(0))
	f.Add("\x1b[1;31ma\r\x1b[0m\n\x1b]8;;http://a\x1b\\b\x1b]8;;\a", uint8(0))
	f.Add("a\r\xe6\r\n", uint8(2))
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		text += "\n"
		var out strings.Builder
		e := &Escaper{To: &out}
		for chunk := range slices.Chunk([]byte(text), int(step)+1) {
			if n, err := e.Write(chunk); n != len(chunk) || err != nil {
				t.Fatal(n, err)
			}
		}
		unsafe := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }
		var whole strings.Builder
		_, _ = (&Escaper{To: &whole}).Write([]byte(text))
		if got := out.String(); got != whole.String() || !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) {
			t.Fatalf("got %q, want %q", got, whole.String())
		}
	})
}

func TestEscaperDropsColoursAndSpellsOutOtherCodes(t *testing.T) {
	var out strings.Builder
	_, _ = (&Escaper{To: &out}).Write([]byte("\x1b[1;38;5;9mFAIL\x1b(B\x1b[m 1%\r\x1b[2K\x1b[1G9% \x1b]8;;file:///a\x1b\\a\x1b]8;;\a\x1b]52;c;eA==\a\x1b[2J\n"))
	if want := "FAIL 1%\n9% a" + `\x1b]52;c;eA==\a\x1b[2J` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
