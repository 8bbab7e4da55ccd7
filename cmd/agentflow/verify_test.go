package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/receipt"
	"agentflow/internal/testkit/receipttest"
	"agentflow/internal/verify"
)

// withReceipts commits the project, and returns it with the operator's own receipt key.
func (p *project) withReceipts() receipttest.Repo {
	commitAll(p.t, p.dir)
	return receipttest.Repo{TB: p.t, Dir: p.dir, Key: receipttest.NewKey(p.t, p.root+"/home/.config/agentflow")}
}

func (c *call) says(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if !strings.Contains(c.output(), text) {
			c.t.Errorf("%q does not say %q:\n%s", c.Args, text, c.output())
		}
	}
}

func TestVerifyShowsAReceiptsTextAsText(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\u202e\n  review: approved"
	p := newProject(t, "a", "")
	r := p.withReceipts()
	fill := func(verdict receipt.Verdict) func(*receipt.Predicate) {
		return func(p *receipt.Predicate) {
			p.Verdict, p.Task, p.Actor, p.Hosts, p.Checks = verdict, text, text, []string{text}, []receipt.Check{{Command: text}}
			p.Agent, p.Sandbox = receipt.Agent{Name: text, Version: text, Model: text}, receipt.Sandbox{Backend: text, Probe: text, Image: text}
		}
	}
	r.Commit(text + "\n\n" + r.Sign(fill(receipt.Proved), "a", "1").Line())
	r.Commit(r.Sign(fill(receipt.Findings)).Line())
	c := p.start("verify").exits(0)
	c.says("NOT approved", "FAILED: a", r.Key.Public().ID()+" (yours)")
	if out := c.output(); strings.ContainsAny(out, "\x1b\u202e") || strings.Count(out, "\n  review:") != 1 {
		t.Errorf("got %q", out)
	}
	var report verify.Report
	check(t, json.Unmarshal([]byte(p.start("verify", "--json").exits(0).stdout.String()), &report))
	want(t, "the task", report.Commits[1].Receipt.Says.Task, text)
	want(t, "the review's verdict", report.Commits[1].Reviews[0].Says.Verdict, receipt.Findings)
}

func TestVerifyNeedsOnlyACloneAndAKey(t *testing.T) {
	t.Parallel()
	p := newProject(t, "src/a", "")
	r := p.withReceipts()
	r.Prove("src/a", "1")
	p.write("../key.pub", p.start("receipt-key").exits(0).stdout.String())
	p.env, p.dir = slices.DeleteFunc(p.env, func(v string) bool { return strings.HasPrefix(v, "HOME=") }), p.dir+"/src"
	p.start("verify", "--export", "out").exits(1).says("receipt-untrusted", r.Key.Public().ID())
	want(t, "an untrusted receipt was exported", p.has("out"), false)
	p.start("verify", "--key", p.root+"/key.pub").exits(0).says("given with --key")
	p.start("verify", "").exits(2)
	p.start("verify", "--export", "out", "HEAD~..").exits(2)
	p.start("preflight", "--require-receipts", "all").exits(2).says("needs --base")
	p.start("preflight", "--base", "main", "--require-receipts", "").exits(2).says("agents or all")
}

func TestAReceiptKeyIsListedTrustedAndRevoked(t *testing.T) {
	t.Parallel()
	p := newProject(t, "a", "")
	r := p.withReceipts()
	r.Prove("a", "1")
	id := r.Key.Public().ID()
	p.start("receipt-key", "--add", "").exits(1).says("actor-invalid")
	p.write("sub/a", "")
	below := *p
	below.dir += "/sub"
	below.start("receipt-key", "--add", "ann").exits(1).says("manifest-missing")
	p.start("receipt-key", "--add", "first").exits(0)
	p.start("receipt-key", "--add", "ann").exits(0).says(id)
	mate := *p
	mate.env = append(slices.Clip(p.env), "XDG_CONFIG_HOME="+p.root+"/mate")
	mate.start("verify").exits(1).says(`lists as "ann"`)
	mate.start("trust", "--yes").exits(0).says("receipts signed with the key " + id + " ann\n")
	mate.start("verify").exits(0).says(id + " (ann)")
	want(t, "warnings", p.start("assets", "revoke", id).exits(0).stderr.String(), "")
	mate.start("verify").exits(1).says("receipt-revoked")
}
