//go:build integration

package main

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

func TestChatGPTLoginAtACompanysGateway(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "codex")
	model := modeltest.Start(t, modeltest.Shell(`env; cat "$CODEX_HOME/auth.json"`), modeltest.Say("ok"))
	gateway, home := httptest.NewTLSServer(model), t.TempDir()
	defer gateway.Close()
	for name, text := range map[string]string{
		"ca.pem":      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})),
		"config.toml": "model = 'gpt-5.4'\nopenai_base_url = '" + gateway.URL + "'",
		"auth.json":   `{"tokens": {"access_token": "` + madeUpKey + `", "account_id": "account-1"}}`,
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	p := newProject(t, "agentflow.yaml", "provider: codex\n")
	p.env = append(p.env, "CODEX_HOME="+home, "CODEX_CA_CERTIFICATE="+home+"/ca.pem", "OPENAI_API_KEY=for-other-tools")
	r := p.start("launch", "--json", "--prompt", "go").exits(0).result()
	want(t, "findings", codes(r), "")
	want(t, "what was used", r.Usage.Model+" "+r.Usage.Credential, "gpt-5.4 the ChatGPT login in "+home+"/auth.json")
	want(t, "the key at the gateway", model.Last().Key, madeUpKey)
	want(t, "the worker read its own login", model.Received("last_refresh"), true)
	want(t, "the worker saw the real one", model.Received(madeUpKey) || model.Received("account-1"), false)
}
