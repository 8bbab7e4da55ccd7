package doctest

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestCallsAreFoundWhereNothingRuns(t *testing.T) {
	p, err := Parse("page.md", []byte("Run `agentflow a [B]`, not `agentflow.yaml`.\n\n<!-- not run: why -->\n"+
		"~~~sh\ncd x && sudo -E agentflow b 'c d' | cat\nsudo apt remove agentflow\n~~~"))
	if got := fmt.Sprint(p.Calls); err != nil || got != "[{1 [a] false} {5 [b c d] true}]" || p.Runs() {
		t.Errorf("%v %s", err, got)
	}
}

func TestLinks(t *testing.T) {
	page := []byte("# Top\n[a](b.md#the-x-flag-again) [b](b.md#same-1) [c](#top) [d](../e) [f](https://example.test/x)\n\n" +
		"| [g](b.md#same-2) | [h](c.md) |")
	tree := fstest.MapFS{"docs/a.md": {Data: page}, "docs/b.md": {Data: []byte("# The `x` flag, again\n## Same\n## Same\n")}, "e/file": {}}
	p, err := Parse("docs/a.md", page)
	broken := p.BrokenLinks(tree)
	if err != nil || len(broken) != 2 || !strings.Contains(broken[0].Error(), "a.md:4: b.md#same-2") || !strings.Contains(broken[1].Error(), "c.md") {
		t.Errorf("%v %v", err, broken)
	}
	if !p.LinksTo("docs/b.md") || p.LinksTo("b.md") {
		t.Error("LinksTo is wrong")
	}
}
