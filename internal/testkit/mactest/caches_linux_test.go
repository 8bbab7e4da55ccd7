//go:build integration

package mactest

import "testing"

func TestChecksGetAThrowawayCloneOfAWarmCache(t *testing.T) {
	t.Parallel()
	m := New(t, "go.mod", "module app\n\ngo 1.22\n", "a.go", "package app\n\nimport _ \"strings\"\n", "src/keep", "", ".gitignore", ".beads\nnode_modules\n",
		"check.sh", `test -z "$(go build -n strings 2>&1 | grep /compile)"
			go build -n net/http 2>&1 | grep -c /compile
			test ! -e node_modules/.cache
			test ! -e "$GOCACHE/canary"
			rm -r "$GOCACHE"/??; touch "$GOCACHE/canary"`,
		"agentflow.yaml", "toolchains: [go, node]\nwrite: [src/]\ncommand: [sh, -c, 'touch src/$AGENTFLOW_TASK']\nchecks: sh -ex check.sh\n")
	m.AddTasks("t-1", "t-2")
	m.Write("node_modules/.cache/results", "passed")
	ends(t, m.Run("agentflow launch t-1"), 0, "t-1 done")
	ends(t, m.Run("agentflow launch t-2 --in-place"), 0, "t-2 done")
	if got := m.Must("cat node_modules/.cache/results; ls ~/.local/state/agentflow/caches/*/warm/* | grep -c -e throwaway -e ^2"); got != "passed1" {
		t.Errorf("got %q, want the user's cache and one of agentflow's", got)
	}
}

func TestToolsCanMakeCachesInYourOwnNodeModules(t *testing.T) {
	t.Parallel()
	m := New(t, "package.json", "{}", "src/keep", "", ".gitignore", "node_modules\n", "work.sh", `
			touch node_modules/.vite-temp/config.mjs; rm node_modules/.vite-temp/config.mjs
			mkdir -p node_modules/.vite/deps
			if touch node_modules/.cache/poison || touch node_modules/dep/index.js; then exit 1; fi
			rm -rf dist; mkdir dist; touch dist/new; mv dist/new src/moved`,
		"agentflow.yaml", "toolchains: [node]\nwrite: [src/]\nscratch: [dist/]\ncommand: sh -ex work.sh\n")
	m.Write("node_modules/.cache/results", "passed", "node_modules/.vite-temp/old", "", "node_modules/dep/index.js", "")
	for _, flag := range []string{"", "--in-place"} {
		ends(t, m.Run("agentflow launch "+flag), 0)
		if got := m.Must("ls -A node_modules src | xargs; rm src/moved"); got != "node_modules: .cache .vite-temp dep src: keep moved" {
			t.Errorf("%q left %q", flag, got)
		}
	}
}
