package seatbelt

import (
	"math/bits"
	"os"
	"strings"
	"testing"

	"agentflow/sandbox/internal/seatbelt/model"
)

func TestCulpritOfTheLastRelease(t *testing.T) {
	text, err := os.ReadFile("../../../testdata/seatbelt/released.sb")
	if err != nil {
		t.Fatal(err)
	}
	p := Profile{Text: string(text)}
	for line := range strings.Lines(p.Text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), " = "); ok {
			p.Params = append(p.Params, Param{strings.TrimPrefix(name, "; "), value})
		}
	}
	for macOS, want := range map[int]string{14: "(deny file-ioctl (ioctl-command TIOCSTI))", 26: ""} {
		// As with sandbox-exec's exit status, the program must start too.
		rule, found := p.Culprit(func(trial Profile) bool {
			m, err := model.ParseOn(macOS, trial.Text, paramsOf(trial))
			return err == nil && m.CanExec("/usr/bin/true") && m.CanRead("/usr/lib/dyld") && m.CanList("/")
		})
		if rule != want || found != (want != "") {
			t.Errorf("on %d: got %q and %v, want %q", macOS, rule, found, want)
		}
	}
}

func TestCulpritFindsEachRule(t *testing.T) {
	p := render(t, writerLaunch())
	rules := p.rules()
	if want := strings.Count(p.Text, "(allow ") + strings.Count(p.Text, "(deny "); len(rules) != want {
		t.Fatalf("got %d rules, want %d", len(rules), want)
	}
	for _, bad := range rules {
		trials := 0
		rule, found := p.Culprit(func(trial Profile) bool {
			trials++
			return !strings.Contains(trial.Text, "\n"+bad)
		})
		start := strings.TrimRight(strings.TrimSuffix(rule, " ..."), ")")
		if !found || !strings.HasPrefix(strings.Join(strings.Fields(bad), " "), start) || start == "" {
			t.Errorf("got %q and %v, want %q", rule, found, bad)
		}
		if len(rule) > maxCulpritBytes+len(" ...") || strings.Contains(rule, "\n") || strings.Contains(rule, "/Users/dev") || strings.Contains(rule, "run-1") {
			t.Errorf("%q is too long, or shows a path or the tag", rule)
		}
		if trials > bits.Len(uint(len(rules)+1)) {
			t.Errorf("%d trials for %d rules", trials, len(rules))
		}
	}
}

func TestNoCulpritWhenNothingCompiles(t *testing.T) {
	if rule, found := render(t, writerLaunch()).Culprit(func(Profile) bool { return false }); found {
		t.Errorf("blamed %q", rule)
	}
}
