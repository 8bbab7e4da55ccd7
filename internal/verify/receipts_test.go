package verify

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"agentflow/assets"
	"agentflow/internal/base/signing"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
	"agentflow/internal/testkit/receipttest"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/policies"
)

// importCommits makes a chain of commits on main, which are empty but for the first, with one git
// call. The first writes "1" to the file b.
func (c clone) importCommits(branch string, messages []string) {
	var stream strings.Builder
	for i, message := range messages {
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter a <a@example.test> 1 +0000\ndata %d\n%s\n", branch, len(message), message)
		if i == 0 {
			stream.WriteString("from refs/heads/main\nM 644 inline b\ndata 1\n1\n")
		}
	}
	_, err := c.runner().Output(c.TB.Context(), []byte(stream.String()), "fast-import", "--quiet", "--force")
	testenv.Check(c.TB, err)
}

func (c clone) runner() git.Runner {
	repo, err := repository(c.Dir)
	testenv.Check(c.TB, err)
	g, err := repo.Runner(c.TB.Context())
	testenv.Check(c.TB, err)
	return g
}

// The intact receipt is in the same clone, and must not make up for a damaged one.
func TestEveryChangedByteFails(t *testing.T) {
	t.Parallel()
	c, random := newClone(t), rand.New(rand.NewPCG(1, 2))
	envelope := c.Sign(nil, "b", "1").Envelope()
	messages := []string{receipt.Trailer + envelope}
	for at := range len(envelope) {
		changed := []byte(envelope)
		changed[at] ^= byte(1 + random.IntN(255))
		messages = append(messages, receipt.Trailer+string(changed))
	}
	c.importCommits("changed", messages)
	report, err := c.run("main..changed")
	testenv.Check(t, err)
	if len(report.Commits) != len(messages) || len(report.Findings) != len(envelope) || report.Commits[len(envelope)].Status != Proved {
		t.Errorf("%d findings for %d changed bytes", len(report.Findings), len(envelope))
	}
}

func TestBadReceiptsAreFindings(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	good := c.Sign(nil, "b", "1")
	c.Commit(good.Line())
	resigned := func(payloadType, old, replacement string) string {
		var e signing.Envelope
		testenv.Check(t, json.Unmarshal([]byte(good.Envelope()), &e))
		e.PayloadType, e.Payload = payloadType, []byte(strings.Replace(string(e.Payload), old, replacement, 1))
		sig, err := c.Key.Sign(e.PayloadType, e.Payload)
		testenv.Check(t, err)
		e.Signatures[0].Sig = sig
		text, err := json.Marshal(e)
		testenv.Check(t, err)
		return receipt.Trailer + string(text)
	}
	for _, row := range [][2]string{
		{resigned(signing.InTotoType, "", ""), "proved"},
		{"subject\r\n\r\n    " + strings.TrimSpace(good.Line()) + "\r\n", "proved"},
		{"Agentflow-Run: 1 " + receipt.Trailer + "\n" + good.Envelope(), "proved"},
		{receipt.Trailer, "receipt-invalid"},
		{good.Line()[:500], "receipt-invalid"},
		{good.Line()[:72] + "\n" + good.Line()[72:], "receipt-invalid"},
		{good.Line() + good.Line()[:500], "receipt-invalid"},
		{receipt.Trailer + strings.Repeat("a", receipt.MaxBytes+1), "receipt-too-large"},
		{good.Line() + strings.Repeat("a", git.MaxCommitBytes), "receipt-too-large"},
		{resigned(signing.InTotoType, receipt.PredicateType, "https://slsa.dev/provenance/v1"), "receipt-foreign"},
		{resigned("application/vnd.agentflow.approval.v1+json", "", ""), "receipt-foreign"},
		{resigned(signing.InTotoType, "receipt:v1", "receipt:v2"), "receipt-unsupported"},
	} {
		c.importCommits("bad", row[:1])
		c.want("bad", row[1])
	}
}

func TestAReceiptOfAnotherRepositoryIsAFinding(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Prove("b", "1")
	message, other := c.Git("log", "-1", "--format=%B"), c
	other.Dir = tempDir(t)
	other.Git("init", "-q")
	other.Commit("first", "readme", "text", "a", lines)
	other.Commit(message, "b", "1")
	if a, b := c.Git("rev-parse", "HEAD^{tree}"), other.Git("rev-parse", "HEAD^{tree}"); a != b {
		t.Fatalf("the trees differ: %s, %s", a, b)
	}
	other.want("HEAD", "receipt-foreign")
	other.Prove("b", "2")
	other.want("HEAD", "proved")
	other.Commit(message)
	other.want("HEAD", "receipt-foreign proved")
}

func TestKeysAreTrustedAsReviewersKeysAre(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Prove("b", "1")
	id, mate := c.Key.Public().ID(), c.cloned()
	mate.config = tempDir(t)
	mate.want("HEAD", "receipt-untrusted")
	mate.want("HEAD", "proved", id)
	treetest.WantNames(t, mate.config)

	// Listing a key, even as an accepted reviewer's, is not enough.
	lock := func(text string) { treetest.Tree{assets.LockName: "version: 1\n" + text}.Write(t, mate.Dir) }
	public := ", public: " + c.Key.Public().Text() + "}]\n"
	lock("keys: [{reviewer: ann" + public)
	testenv.Check(t, policies.Grant(mate.config, mate.Dir, []policies.Request{{Kind: "key", Value: id + " ann"}}))
	mate.want("HEAD", "receipt-untrusted")
	lock("receipt_keys: [{name: ann" + public)
	mate.want("HEAD", "receipt-untrusted")

	keys, err := OperatorKeys(mate.Dir, mate.config)
	testenv.Check(t, err)
	testenv.Check(t, policies.Grant(mate.config, mate.Dir, keys.Requests))
	if by := mate.want("HEAD", "proved").Commits[0].Receipt.By; by != (assets.ReceiptKey{ID: id, Name: "ann", Trusted: true}) {
		t.Errorf("signed by %+v", by)
	}
	lock("receipt_keys: [{name: bob" + public)
	mate.want("HEAD", "receipt-untrusted")

	lock("receipt_keys: [{name: ann" + public + "revoked: [{digest: " + id + "}]")
	mate.want("HEAD", "receipt-revoked", id)
	testenv.Check(t, os.Remove(mate.Dir+"/"+assets.LockName))
	mate.config = c.config
	mate.want("HEAD", "proved")
	treetest.Tree{"assets.json": `{"version": 1, "revoked": [{"digest": "` + id + `"}]}`}.Write(t, c.config)
	mate.want("HEAD", "receipt-revoked")
}

func TestAnUntrustedReceiptElsewhereProvesNothingAndSpoilsNothing(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	stranger := c
	stranger.Key = receipttest.NewKey(t, t.TempDir())
	stranger.Prove("b", "1")
	c.onMain("b", "1")
	c.want("main", "receipt-untrusted")
	c.Git("switch", "-qc", "again", "main~")
	c.Prove("b", "1")
	c.want("main", "proved")
}

func TestWhichCommitsAreAnAgents(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]bool{
		"Fix it": false, "Mention Agentflow-Run: here": false, "Co-authored-by: Claude <claude@example.test>": false,
		receipttest.RunMessage: true, "Squashed\r\n\r\n    agentflow-run: 1\r\n": true, receipt.Trailer: true,
		"a\n\nCo-Authored-By: Claude <noreply@anthropic.com>\r\n":             true,
		"a\n\nCo-authored-by: Codex <noreply@openai.com>":                     true,
		"a\n\nCo-authored-by: Copilot <1+Copilot@users.noreply.github.com>\n": true,
	} {
		if byAgent(git.Commit{Message: message}) != want {
			t.Errorf("%q: want %v", message, want)
		}
	}
	if !byAgent(git.Commit{Author: "Claude <noreply@anthropic.com>"}) || !byAgent(git.Commit{Truncated: true}) {
		t.Error("an agent as the author, or a message that was not read, does not count")
	}
}
