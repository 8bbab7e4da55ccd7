package wait

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/run/contract"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func scannerFor(tb testing.TB, text string) (*scanner, *condition) {
	compiled, err := compile(text)
	if err != nil {
		tb.Fatal(err)
	}
	p := &condition{role: contract.Success, pattern: compiled}
	return &scanner{conditions: []*condition{p}, saw: func(p *condition) { p.held.Store(true) }}, p
}

// matches feeds output in pieces, and looks at the unfinished line after each.
func matches(tb testing.TB, pattern string, output []byte, size int) bool {
	s, p := scannerFor(tb, pattern)
	for piece := range slices.Chunk(output, size) {
		_, _ = s.Write(piece)
		s.peek()
		if len(s.line) > maxLine {
			tb.Fatalf("%d bytes are kept", len(s.line))
		}
	}
	s.close()
	return p.held.Load()
}

func TestLongLines(t *testing.T) {
	for _, size := range []int{9000, 64 << 10} {
		for _, at := range []int{0, maxLine - overlap, maxLine - 2, maxLine, 2*maxLine - 2} {
			line := []byte(strings.Repeat("x", at) + "needle" + strings.Repeat("x", 3*maxLine) + "!")
			for pattern, want := range map[string]bool{"needle": true, "(?i)NEEDLE": true, "x!$": true, "x$": false, "^x": at > 0, `\bx+!`: false, "needles": false} {
				if got := matches(t, pattern, line, size); got != want {
					t.Errorf("%s at %d, in pieces of %d: got %v", pattern, at, size, got)
				}
			}
		}
	}
}

// The scanner must agree with matching each whole line, however output is cut.
func FuzzScanner(f *testing.F) {
	for _, pattern := range []string{"ready", "^ok$", `(?i)fail(ed|ure)|panic:`, `\berror\b`, `(?i:ask)Z+`, `\d+%`, `\Qa.b`, "(?i)é", `a\sb`, `\x{FFFD}`, "(ok){2,}|x?y"} {
		for _, output := range []string{"not ready\n", "a\r\nok\r\n", "okay", "ok", "FAILURE", "errors\n", "an error", "AſKZ", "askz", "9%\r", "a.b", "É", "a\nb", "\xff", "okok"} {
			f.Add(pattern, []byte(output), uint8(0))
			f.Add(pattern, []byte(output), uint8(200))
		}
	}
	f.Fuzz(func(t *testing.T, pattern string, output []byte, size uint8) {
		p, err := contract.New("output", pattern)
		if err != nil || p.Value == "" || len(output) > maxLine {
			return
		}
		want := slices.ContainsFunc(bytes.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' }), regexp.MustCompile(p.Value).Match)
		if got := matches(t, p.Value, output, int(size)+1); got != want {
			t.Fatalf("%q in %q: got %v", p.Value, output, got)
		}
	})
}

func BenchmarkScanner(b *testing.B) {
	output := bytes.Repeat([]byte("compiling one more unit of the program, which takes a while\n"), 1000)
	for _, pattern := range []string{"BUILD OK", `listening on \d+`, "(?i)error|fatal", `^[A-Z]{5}\d`} {
		b.Run(pattern, func(b *testing.B) {
			s, _ := scannerFor(b, pattern)
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				_, _ = s.Write(output)
			}
		})
	}
}
