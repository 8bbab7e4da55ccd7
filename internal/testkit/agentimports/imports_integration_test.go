//go:build integration

// Package agentimports tests which macOS services the pinned agents can call.
//
// The Seatbelt profile denies preferences, the Keychain and configd unless a
// provider needs them. The agents' Linux builds use none of the three, so no
// test that runs an agent on Linux notices when a new version starts to. These
// tests read the builds for Apple silicon, and never run them.
package agentimports

import (
	"io/fs"
	"maps"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestEveryUseOfADeniedServiceIsReviewed(t *testing.T) {
	packages := installed(t)
	found := map[use]string{}
	testenv.Check(t, fs.WalkDir(packages, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(packages, name)
		if err == nil {
			maps.Copy(found, usesIn(t, name, data))
		}
		return err
	}))
	for _, problem := range compare(found, reviewed) {
		t.Error(problem)
	}
}
