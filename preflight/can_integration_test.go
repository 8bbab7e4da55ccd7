//go:build integration

package preflight

import (
	"testing"

	"agentflow/sandbox"
)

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
