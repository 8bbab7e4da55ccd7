package preflight

import (
	"fmt"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/manifest"
	"agentflow/sandbox"
)

func TestWaitContract(t *testing.T) {
	success := func(predicate string) tree { return with("hide: [secret]\nwait:\n  success: " + predicate) }
	runPairs(t, map[string]pair{
		"bad pattern":   {success("{output: a}"), success("{output: (}"), "manifest-invalid", "agentflow.yaml:4"},
		"never":         {success("{file: a}"), success("{file: a}\n  failure: exists:a"), "wait-invalid", "agentflow.yaml:4"},
		"outside":       {success("{file: a/../b}"), success("{file: ../b}"), "wait-unobservable", "outside the workspace"},
		"home":          {success("{file: ./~/a}"), success("{changed: ~/a}"), "wait-unobservable", "outside the workspace"},
		"hidden":        {success("{file: a}"), with("hide: [secret]\nwait: {success: {file: secret}}", tree{"ws/secret": ""}), "wait-unobservable", "hidden"},
		"another host":  {success("{command: curl a.test}"), success("http://a.test/"), "wait-unobservable", "only localhost"},
		"only in stage": {with(""), with("stages: {a: {wait: {failure: exit}}}"), "wait-invalid", "never end in success"},
	})
}

func TestPortsThatCanBeObserved(t *testing.T) {
	world(t, with(""))
	for _, c := range []struct {
		backend         sandbox.Backend
		predicate, says string
	}{
		{sandbox.Linux, "tcp:81", ""},
		{sandbox.Linux, "http:80", ""},
		{sandbox.Linux, "tcp:80", "relays this port"},
		{sandbox.Seatbelt, "tcp:80", ""},
		{sandbox.Seatbelt, "http://localhost/", ""},
		{sandbox.Seatbelt, "tcp:81", "cannot listen"},
		{sandbox.Seatbelt, "http:81", "cannot listen"},
	} {
		request := Request{Backend: c.backend, AllowHosts: []string{"localhost:80"}, Wait: manifest.Wait{Success: []string{c.predicate}}}
		if _, err := open(t, request).Plan(t.Context(), nil); c.says == "" {
			wantCodes(t, finding.From(err), "", "")
		} else {
			wantCodes(t, finding.From(err), "wait-unobservable", c.says)
		}
	}
}

func TestWaitFlagsReplaceTheManifests(t *testing.T) {
	root := world(t, with("wait: {success: {file: a}, failure: {file: b}, cleanup: ops}", tree{"ws/sub/x": ""}))
	j := plan(t, Request{Dir: root + "/ws/sub", Wait: manifest.Wait{Success: []string{"file:c", "changed:" + root + "/ws/d"}}}, nil)
	if got := fmt.Sprint(j.Success, j.Failure, j.Cleanup); got != "[file:sub/c changed:d] [file:b]ops" {
		t.Errorf("got %s", got)
	}
	wantCodes(t, Check(t.Context(), Request{Wait: manifest.Wait{Failure: []string{"output:("}}}), "wait-invalid", "--failure: ")
}
