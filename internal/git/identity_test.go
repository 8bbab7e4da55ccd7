package git

import (
	"strings"
	"testing"
)

func TestOriginIsTheSameInEverySpelling(t *testing.T) {
	for _, address := range []string{
		"https://git.test/acme/app", "https://me:hunter2@Git.test:443/acme/app.git/?token=hunter2", "git@git.test:acme/app.git", "ssh://git@git.test:22/acme/app",
	} {
		config := "\ufeff[remote \"first\"]\r\n\turl = https://other.test/a\r\n[remote \"origin\"]\r\n\tURL = \"" + address + "\"\r\n"
		if got := plainAddress(originURL(config)); got != "git.test/acme/app" {
			t.Errorf("%s: got %q", address, got)
		}
	}
	if got := originURL("[submodule \"origin\"]\nurl = a\n[remote \"b\"]\nurl = b\n[remote \"c\"]\nurl = c\n"); got != "b" {
		t.Errorf("without an origin: got %q", got)
	}
}

func FuzzOriginURL(f *testing.F) {
	f.Add("[remote \"origin\"]\n\turl = git@a.test:b.git\n[\n=")
	f.Fuzz(func(t *testing.T, config string) {
		address := originURL(config)
		if !strings.Contains(config, address) || len(plainAddress(address)) > 3*len(address) {
			t.Errorf("got %q, and from it %q", address, plainAddress(address))
		}
	})
}
