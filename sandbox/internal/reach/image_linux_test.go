//go:build integration

package reach_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/treetest"
	"agentflow/preflight"
	"agentflow/sandbox"
)

func TestAnswersAgreeWithTheOCISandbox(t *testing.T) { testAgreement(t, sandbox.OCI) }

func TestAnswersAboutAnImage(t *testing.T) {
	registry := httptest.NewServer(registrytest.Handler(true))
	defer registry.Close()
	s := newScene(t, 1, sandbox.OCI)
	treetest.Tree{"ws/plain": "", "ws/secret.pem": ""}.Write(t, s.root)
	s.manifest = map[string]any{"command": []string{"true"}}
	s.manifest["image"] = registrytest.PushImage(t, registry.Listener.Addr().String()+"/worker:1", registrytest.Image{
		Layers: [][]registrytest.Entry{registrytest.Entries(
			"opt/", "opt/own=image", "opt/"+marker+"=", "lib -> opt", "opt/spool -> /tmp", "run -> opt",
			"opt/plain -> "+s.root+"/ws/plain", "opt/secret -> "+s.root+"/ws/secret.pem", "opt/host -> /etc/passwd",
		)},
	})
	s.writeManifest()
	s.trust()

	// Until it is pulled, only what the rules cover can be told.
	_, err := s.ask(preflight.CanRead, "/opt/own")
	treetest.WantFinding(t, err, "can-unknown", "agentflow images pull")
	if a, err := s.ask(preflight.CanRead, "plain"); err != nil || !a.Allowed {
		t.Errorf("the workspace: got %+v, %v", a, err)
	}
	s.try()

	var trials []trial
	for text, want := range map[string]bool{
		"read /opt": true, "read /opt/own": true, "read /lib/own": true, "read /opt/plain": true, "write /opt/spool/new": true,
		"read /opt/secret": false, "read /opt/host": false, "read /etc/passwd": false, "read /run/own": false,
		"write /opt/own": false, "write /opt/new": false, "write /opt/plain": false,
	} {
		action, target, _ := strings.Cut(text, " ")
		a, err := s.ask(action, target)
		treetest.Must(t, err)
		if a.Allowed != want {
			t.Errorf("%s: got %+v", text, *a)
		}
		trials = append(trials, trial{action, target, a})
	}
	for i, end := range s.try(trials...)[:len(trials)] {
		if tried := trials[i]; tried.answer.Allowed != (end == "<nil>") {
			t.Errorf("%s %s ended with %s, but the answer was %+v", tried.action, tried.target, end, *tried.answer)
		}
	}
}
