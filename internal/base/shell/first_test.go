package shell

import "testing"

func TestFirstProgram(t *testing.T) {
	for script, want := range map[string]string{
		"pytest -q": "pytest", "CI=1 'npm' test | tee log && other": "npm", "lint\nother": "lint",
		"lint || true": "", "lint && a || b": "", "! lint": "", "lint && a; b": "", "if lint; then a; fi": "", "f() { a; }; f": "",
		"cd sub && make": "", "PATH=bin tool": "", "$TOOL": "", "lint &": "", "A=1": "", "(": "",
	} {
		if got := FirstProgram(script); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}
