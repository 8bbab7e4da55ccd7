package preflight

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/testkit/treetest"
)

// wantAnswers consents to the project, and then asks each "ACTION TARGET". An
// answer reads "yes|lost|no KIND[:LINE]", then its first fix or "unfixable".
// That they agree with the sandbox is tested in sandbox/internal/reach.
func wantAnswers(t *testing.T, request Request, answers map[string]string) {
	t.Helper()
	p := open(t, request)
	requests, err := p.Requests(t.Context())
	treetest.Must(t, err)
	treetest.Must(t, p.Grant(requests))
	for text, want := range answers {
		action, target, _ := strings.Cut(text, " ")
		q, err := Ask(action, target)
		treetest.Must(t, err)
		a, err := p.Can(t.Context(), "", q)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := inBrief(a); got != want {
			t.Errorf("%s: got %q, want %q\n%+v", text, got, want, *a)
		}
	}
}

func inBrief(a *Answer) string {
	text := "no "
	if a.Allowed && a.Action == CanWrite && !a.Kept {
		text = "lost "
	} else if a.Allowed {
		text = "yes "
	}
	text += a.Rule.Kind
	if a.Rule.Line > 0 {
		text += fmt.Sprint(":", a.Rule.Line)
	}
	if len(a.Fixes) > 0 {
		return text + " " + strings.Join(append(a.Fixes[0].Flags, a.Fixes[0].Manifest...), " ")
	} else if a.Unfixable != "" {
		return text + " unfixable"
	}
	return text
}

// Nothing here is dialled or looked up.
func TestCanNamesTheRuleForAHost(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	t.Setenv("ANTHROPIC_BASE_URL", "https://model.example.test")
	world(t, withAgent("network:\n- a.example.test\n- '*.b.example.test'\n- c.example.test:8443\n- 10.0.0.5\n- '[fd00::5]:8080'\n- localhost:5432\n"))
	wantAnswers(t, Request{AllowHosts: []string{"d.example.test"}}, map[string]string{
		"connect A.Example.Test.":                        "yes network:3",
		"connect http://a.example.test/path":             "yes network:3",
		"connect x.y.b.example.test":                     "yes network:4",
		"connect c.example.test:8443":                    "yes network:5",
		"connect 10.0.0.5":                               "yes network:6",
		"connect [fd00::5]:8080":                         "yes network:7",
		"connect localhost:5432":                         "yes network:8",
		"connect 127.0.0.1:5432":                         "yes network:8",
		"connect d.example.test":                         "yes network",
		"connect model.example.test":                     "yes broker:1",
		"connect https://model.example.test/v1/messages": "yes broker:1",
		"connect https://model.example.test/v1/other":    "no none --allow-host model.example.test",
		"connect ssh://a.example.test":                   "no none --allow-host a.example.test:22",
		"connect b.example.test":                         "no none --allow-host b.example.test",
		"connect c.example.test":                         "no none --allow-host c.example.test",
		"connect 10.0.0.6:81":                            "no none --allow-host 10.0.0.6:81",
		"connect fd00::5":                                "no none --allow-host [fd00::5]",
		"connect localhost":                              "no none --allow-host localhost:443",
		"connect 0.0.0.0:5432":                           "no none unfixable",
	})
	t.Setenv("HTTPS_PROXY", "socks5://proxy.example.test")
	wantAnswers(t, Request{}, map[string]string{"connect a.example.test": "no proxy unfixable"})
}
