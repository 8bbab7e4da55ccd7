package lfs

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var example = Pointer{strings.Repeat("ab", 32), 12}

func TestParse(t *testing.T) {
	text := example.String()
	for _, same := range []string{text, "\ufeff" + text + "\n", strings.ReplaceAll(text, "\n", "\r\n")} {
		if p, ok := Parse([]byte(same)); !ok || p != example {
			t.Errorf("%q gives %v, %t", same, p, ok)
		}
	}
	for old, other := range map[string]string{"v1": "v2", "abab\n": "/../\n", "size 12": "size -12", "oid": "ext-0-zip sha256:00\noid"} {
		if _, ok := Parse([]byte(strings.Replace(text, old, other, 1))); ok {
			t.Errorf("a pointer with %q was accepted", other)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example.String()))
	f.Fuzz(func(t *testing.T, text []byte) {
		if p, ok := Parse(text); ok {
			if again, _ := Parse([]byte(p.String())); again != p || strings.Count(p.path(), "/") != 3 {
				t.Errorf("%q gives %v", text, p)
			}
		}
	})
}

func FuzzServe(f *testing.F) {
	f.Add([]byte("00000000" + "0012command=clean\n0000" + "0007abc0000"))
	f.Fuzz(func(_ *testing.T, input []byte) { _ = filter{}.serve(bytes.NewReader(input), io.Discard) })
}
