//go:build integration

package main

import (
	"encoding/base64"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/base/signing"
	"agentflow/internal/receipt"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestAReceiptVerifiesInAnotherCloneAndWithCosign(t *testing.T) {
	t.Parallel()
	p := newProject(t, "a", "", "agentflow.yaml", "command: echo done >a\nwrite: a\nchecks: grep done a\nstages: {review: {command: [agentflow, report, approve]}}\n")
	p.withTasks(true, "t-1", `t-2 "labels": ["stage:review"], "dependencies": [{"issue_id": "t-2", "depends_on_id": "t-1", "type": "blocks"}]`)
	p.start("launch", "t-1", "--actor", "writer").exits(0)
	p.start("launch", "t-2", "--actor", "reviewer").exits(0)

	other := newProject(t, "../key.pub", p.start("receipt-key").exits(0).stdout.String())
	key, out := other.root+"/key.pub", other.root+"/out"
	other.git("clone", "-q", "--single-branch", "--branch", "agentflow/t-1", "file://"+p.dir, ".")
	other.start("verify").exits(1).says("receipt-untrusted")
	other.start("verify", "--key", key, "--export", out).exits(0).says("t-1, by writer", "passed: grep done a", "approved: t-2, by reviewer")

	tree, err := exec.Command(testenv.Tool(t, "git"), "-C", other.dir, "cat-file", "tree", "HEAD").Output()
	check(t, err)
	cosign := registrytest.NewCosign(t)
	withCosign := func(key, bundle, tree string) error {
		treetest.Tree{"bundle": bundle, "tree": tree}.Write(t, out)
		return cosign.Verify("verify-blob-attestation", key, "--type", receipt.PredicateType, "--bundle", out+"/bundle", out+"/tree")
	}
	bundle, text := treetest.Read(t, out+"/receipt.sigstore.json"), treetest.Read(t, out+"/receipt.dsse.json")
	check(t, withCosign(key, bundle, string(tree)))
	check(t, withCosign(out+"/review-1.pub", treetest.Read(t, out+"/review-1.sigstore.json"), string(tree)))

	var envelope signing.Envelope
	check(t, json.Unmarshal([]byte(text), &envelope))
	encode := base64.StdEncoding.EncodeToString
	changeOneByte := strings.NewReplacer(encode(envelope.Payload), encode([]byte(strings.Replace(string(envelope.Payload), `"writer"`, `"waiter"`, 1)))).Replace
	for cause, err := range map[string]error{
		"a changed receipt": withCosign(key, changeOneByte(bundle), string(tree)),
		"a changed tree":    withCosign(key, bundle, strings.Replace(string(tree), "yaml", "yamm", 1)),
		"another key":       withCosign(cosign.Public, bundle, string(tree)),
	} {
		if err == nil || !strings.Contains(err.Error(), "failed to verify signature") {
			t.Errorf("%s: got %v", cause, err)
		}
	}
	other.git("reset", "-q", "--hard", "HEAD~")
	other.git("commit", "-q", "--amend", "-m", changeOneByte(other.git("log", "-1", "--format=%B")))
	other.start("verify", "--key", key).exits(1).says("signature does not match", other.git("rev-parse", "--short=12", "HEAD"))
}
