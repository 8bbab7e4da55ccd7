package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/doctest"
	"agentflow/internal/testkit/testenv"
)

// pages are the manual's.
func pages(t *testing.T) (all []*doctest.Page) {
	t.Helper()
	tree := os.DirFS(testenv.ModuleRoot())
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md"} {
		names, err := fs.Glob(tree, pattern)
		check(t, err)
		for _, name := range names {
			source, err := fs.ReadFile(tree, name)
			check(t, err)
			if page, err := doctest.Parse(name, source); err != nil {
				t.Error(err)
			} else {
				all = append(all, page)
			}
		}
	}
	if len(all) == 0 {
		t.Fatal("no page was read")
	}
	return all
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for _, page := range all {
		for _, err := range page.BrokenLinks(os.DirFS(testenv.ModuleRoot())) {
			t.Error(err)
		}
		if page.Name != "README.md" {
			continue
		}
		for _, other := range all {
			if other != page && !page.LinksTo(other.Name) {
				t.Errorf("README.md does not list %s", other.Name)
			}
		}
	}
}

func TestDocsCommandLinesParse(t *testing.T) {
	for _, page := range pages(t) {
		for _, call := range page.Calls {
			if err := exists(call.Words, call.Whole); err != nil {
				t.Errorf("%s:%d: agentflow %s: %v", page.Name, call.Line, strings.Join(call.Words, " "), err)
			}
		}
	}
}
