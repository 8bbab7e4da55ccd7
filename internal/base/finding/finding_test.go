package finding

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestFromDropsNothing(t *testing.T) {
	a, b, plain := Finding{Code: "a", Problem: "A"}, Finding{Code: "b", Problem: "B"}, errors.New("plain")
	for _, c := range []struct {
		err  error
		want string
	}{
		{nil, ""},
		{List{}.Err(), ""},
		{a, "a=A"},
		{fmt.Errorf("wrapped: %w", List{a, b}), "a=A b=B"},
		{fmt.Errorf("wrapped: %w", plain), "error=wrapped: plain"},
		{errors.Join(plain, plain), "error=plain\nplain"},
		{errors.Join(plain, a, errors.Join(List{b})), "a=A b=B error=plain"},
	} {
		var got []string
		for _, f := range From(c.err) {
			got = append(got, f.Code+"="+f.Problem)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if err := errors.Join(a, b); !Has(err, "b") || Has(err, "c") {
		t.Error("Has does not look at every finding")
	}
}

func TestErrorGivesTheLocation(t *testing.T) {
	l := List{{Problem: "p"}, {Problem: "p", Path: "f"}, {Problem: "p", Path: "f", Line: 3}}
	if got := l.Error(); got != "p\nf: p\nf:3: p" {
		t.Errorf("got %q", got)
	}
}
