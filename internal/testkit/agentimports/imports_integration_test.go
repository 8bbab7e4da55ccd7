//go:build integration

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
