package live

import (
	"strings"
	"testing"
)

func FuzzBoundPath(f *testing.F) {
	f.Add("/run/a b")
	f.Add("/run/@a")
	f.Add("@/tmp/abstract")
	f.Add("relative/path")
	f.Fuzz(func(t *testing.T, name string) {
		got := boundPath("0000000000000000: 00000002 00000000 00010000 0001 01   123 " + name + "\n")
		if strings.HasPrefix(name, "/") && got != name || strings.HasPrefix(name, "@") && got != "" {
			t.Errorf("%q gives %q", name, got)
		}
	})
}
