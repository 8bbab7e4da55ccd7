package testenv

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

var rewrite = flag.Bool("rewrite", false, "write the files that tests generate")

// Rewriting reports whether the tests were run with -rewrite.
func Rewriting() bool { return *rewrite }

// Generated fails the test unless the file name, relative to the module, holds text. With
// -rewrite, it writes the file first. remedy tells the reader what to do about a difference.
func Generated(tb testing.TB, name string, text []byte, remedy string) {
	tb.Helper()
	path := filepath.Join(ModuleRoot(), name)
	if *rewrite {
		if err := os.WriteFile(path, text, 0o644); err != nil {
			tb.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if diff := udiff.Unified(name, "today", string(stored), string(text)); err != nil || diff != "" {
		tb.Errorf("%s is out of date; %s\n%s", name, remedy, diff)
	}
}
