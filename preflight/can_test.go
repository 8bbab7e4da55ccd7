package preflight

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/can"
	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox"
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
		q, err := can.Ask(action, target)
		treetest.Must(t, err)
		a, err := p.answer(t.Context(), nil, q)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := inBrief(a); got != want {
			t.Errorf("%s: got %q, want %q\n%+v", text, got, want, *a)
		}
	}
}

func inBrief(a *can.Answer) string {
	text := "no "
	if a.Allowed && a.Action == can.Write && !a.Kept {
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

func TestCanNamesTheRuleForAPath(t *testing.T) {
	world(t, with("write: [src, lib/one]\nscratch: [build]\nread: [~/docs]\nhide: [notes/]\n", tree{
		"ws/src/a": "", "ws/src/AGENTS.md": "", "ws/src/out": "-> ../../home/secret", "ws/lib/one": "", "ws/lib/two": "",
		"ws/notes/a": "", "ws/.beads/db": "", "ws/pipe": "|", "ws/node_modules/p/cacert.pem": "", "ws/~": "", "ws/.env": "-> later",
		"home/docs/a": "", "home/secret": "",
	}))
	common := map[string]string{
		"read src/a":                     "yes workspace",
		"read node_modules/p/cacert.pem": "yes workspace",
		"read ~/docs/a":                  "yes read:4",
		"read /dev/urandom":              "yes system",
		"read src/out":                   "no none --read ~/secret",
		"read notes/a":                   `no hide:5 hide: ["notes/", "!/notes"]`,
		"read src/missing.pem":           `no hide hide: ["notes/", "!/src/missing.pem"]`,
		"read later":                     `no hide hide: ["notes/", "!/.env"]`,
		"read .beads/db":                 "no protected unfixable",
		"read pipe":                      "no protected unfixable",
		"read ~/missing":                 "no none unfixable",
		"read ~/.local/state/agentflow":  "no protected unfixable",
		"read src/a/b":                   "no path unfixable",
		"write src/new/deep":             "yes write:2",
		"write lib/one":                  "yes write:2",
		"write build/out":                "lost scratch:3",
		"write /dev/null":                "lost system",
		"write lib/one.tmp":              "lost none --write lib/one.tmp",
		"write src/.mcp.json":            "lost protected unfixable",
		"write src/../lib/two":           "no none --write lib/two",
		"write ./~":                      "no none --write ./~",
		"write fresh/":                   "no none --write fresh/",
		"write src/AGENTS.md":            "no protected unfixable",
		"write agentflow.yaml":           "no protected unfixable",
		"write ~/docs/a":                 "no read:4 unfixable",
		"write notes/a":                  `no hide:5 hide: ["notes/", "!/notes"] write: ["src", "lib/one", "notes/a"]`,
	}
	wantAnswers(t, Request{Backend: sandbox.Seatbelt}, common)
	if sandbox.Linux.RunsHere() {
		common["read /bin/sh"], common["write /bin/sh"], common["write /tmp/new"] = "yes system", "no system unfixable", "lost private"
		wantAnswers(t, Request{}, common)
		wantAnswers(t, Request{Backend: sandbox.OCI}, common)
	}
}

func TestCanKnowsRolesAndToolchains(t *testing.T) {
	world(t, with("write: [src]\nrole: reviewer\ntoolchains: [python]\npackages: [python]\nscratch: [build]\n", tree{"ws/src/a": ""}))
	t.Setenv("PIP_INDEX_URL", "https://index.test/simple")
	wantAnswers(t, Request{}, map[string]string{
		"write src/a":        "no role:3 unfixable",
		"write build/a":      "lost scratch:6",
		"connect index.test": "yes toolchain:4",
	})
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
