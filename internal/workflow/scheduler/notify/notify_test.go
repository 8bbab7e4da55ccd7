package notify

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func load(t *testing.T, config, workspace string) (c Command, dir string, err error) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err = Load(dir, workspace)
	return c, dir, err
}

func TestTheEventIsOnlyInput(t *testing.T) {
	for _, config := range []string{"notify: cat > got", "\ufeff# mine\r\n\r\nversion: 1\r\nnotify: |\r\n  cat > got\r\n"} {
		c, dir, err := load(t, config, t.TempDir())
		err = errors.Join(err, c.Send(t.Context(), map[string]string{"title": "$(exit 1)\x1b"}))
		if got, _ := os.ReadFile(filepath.Join(dir, "got")); err != nil || string(got) != `{"title":"$(exit 1)\u001b"}`+"\n" {
			t.Errorf("%q: got %q, %v", config, got, err)
		}
	}
}

func TestAWrongConfiguration(t *testing.T) {
	for config, code := range map[string]string{
		"notfy: x": "config-unknown-field", "notify: [a, b]": "config-invalid", "version: 2": "config-unsupported", strings.Repeat("#", 1<<17): "config-too-large",
	} {
		if _, _, err := load(t, config, t.TempDir()); !finding.Has(err, code) {
			t.Errorf("%.20q: got %v, want %s", config, err, code)
		}
	}
}

func TestAHungCommandIsEnded(t *testing.T) {
	c, _, err := load(t, "notify: sleep 1000", t.TempDir())
	c.run.Timeout = 50 * time.Millisecond
	if err := errors.Join(err, c.Send(t.Context(), 1)); !finding.Has(err, "notify-failed") || !strings.Contains(err.Error(), "no answer within") {
		t.Errorf("got %v", err)
	}
}

func TestNoProgramComesFromTheWorkspace(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "tell"), []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for workspace, found := range map[string]bool{t.TempDir(): true, bin: false} {
		c, _, err := load(t, "notify: tell", workspace)
		if err := errors.Join(err, c.Send(t.Context(), 1)); (err == nil) != found || !found && !strings.Contains(err.Error(), "not found") {
			t.Errorf("with the workspace %s: %v", workspace, err)
		}
	}
}
