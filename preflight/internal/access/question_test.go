package access

import (
	"strings"
	"testing"
)

func TestAskRefusesWhatIsNoSingleTarget(t *testing.T) {
	for _, target := range []string{
		"", " ", "*.example.test", "10.0.0.0/8", "127.1", "example.test:0", "example.test:65536", "example.test:http",
		"git://example.test", "https://me:made-up@exa mple.test", strings.Repeat("a", maxTarget),
	} {
		if q, err := Ask(CanConnect, target); err == nil || strings.Contains(err.Error(), "made-up") {
			t.Errorf("%.40q: got %+v, %v", target, q, err)
		}
	}
}

// An answer's target, asked about again, is the same question.
func FuzzAsk(f *testing.F) {
	for _, seed := range []string{"Example.Test.", "[fd00::5]:8080", "fd00::5", "http://a:b@bücher.example/x?y", "10.0.0.5:81"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		q, err := Ask(CanConnect, target)
		if err != nil {
			return
		}
		if again, err := Ask(CanConnect, q.target); err != nil || again.target != q.target {
			t.Errorf("%q is %q, and that is %q, %v", target, q.target, again.target, err)
		}
	})
}
