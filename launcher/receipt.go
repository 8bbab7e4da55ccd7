package launcher

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/network/proxy"
	"agentflow/internal/receipt"
	"agentflow/internal/run"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

// receiptKey returns the key that signs the launch's receipts. It returns nil if the launch can have
// none, because it neither writes nor reviews a commit.
func (p plan) receiptKey() (*signing.Signer, error) {
	if role := p.Job.Role.Traits(); !p.workspaceRequest().InWorktree() || !role.Writes && !role.NeedsVerdict {
		return nil, nil
	}
	key, err := receipt.OwnKey(p.Job.Config)
	if err == nil {
		return key, nil
	}
	f := finding.From(err)[0]
	if f.Code != finding.KeyUnwritable {
		f.Next = "receipts are signed with this key, which must have no password; restore it, or move it away to have a new one made"
	}
	return nil, f
}

// attest signs the receipts that v calls for, and stores them in Git. It returns the verdict and the
// work as they are then: the task is not done without its receipt, and the receipt changes a writer's commit.
func (l *lease) attest(v verdict.Verdict, ws workdir.Workspace, work collected) (verdict.Verdict, collected) {
	committed, ok := ws.(workdir.Committed)
	if !ok || l.key == nil || v.State != Done && !v.ReviewHasFindings {
		return v, work
	}
	s, said := l.s, receipt.Approved
	if v.ReviewHasFindings {
		said = receipt.Findings
	} else if l.plan.Job.Role.Traits().Writes {
		said = receipt.Proved
	}
	attester, err := l.attester(said)
	if err == nil {
		s.Result.Receipts, err = committed.AttachReceipts(context.WithoutCancel(l.ctx), attester, said)
	}
	switch {
	case err != nil:
		cause := finding.From(err)[0]
		next := "remove that cause"
		if cause.Code != finding.Unclassified && cause.Code != finding.GitFailed {
			next = cause.Next
		}
		s.Report(finding.Finding{Code: finding.ReceiptFailed, Problem: "the receipt could not be written: " + ui.FirstLine(cause.Error()), Next: next})
		// Findings must reach a person all the same.
		if !v.ReviewHasFindings {
			v = verdict.Blocked("the work is done, but its receipt could not be written", ui.FirstLine(cause.Error()), next)
		}
	case said == receipt.Proved:
		commit := *work.changes.Commit
		commit.ID = s.Result.Receipts[0].Commit
		work.changes.Commit, s.Result.Commit = &commit, &commit
	}
	return v, work
}

// attester returns what signs the run's receipts.
func (l *lease) attester(said receipt.Verdict) (worktree.Attester, error) {
	s, j := l.s, l.plan.Job
	hosts, err := hostsReached(s, j)
	home, _ := os.UserHomeDir() // Any other absolute path is left out too.
	sign := func(tree receipt.Tree, p receipt.Predicate) (*receipt.Receipt, error) {
		p.Verdict, p.Task, p.Run, p.Actor, p.Time = said, l.plan.Task, s.Journal.ID, l.plan.Actor, time.Now().UTC().Truncate(time.Second)
		p.Hosts, p.Sandbox = hosts, receipt.Sandbox{Backend: string(j.Backend), Probe: s.Result.Probe.Verdict}
		for _, c := range s.Result.Checks {
			// A second run of the checks, with the base's entry points, is not about this tree.
			if !c.Base {
				p.Checks = append(p.Checks, receipt.Check{Command: c.Command, Passed: c.Passed})
			}
		}
		describeJob(&p, j)
		return receipt.Sign(l.key, tree, p.Public(s.Secrets, home, j.Workspace, j.Repo.Top, j.State, j.Config))
	}
	return worktree.Attester{Sign: sign, Journal: s.Journal}, err
}

// describeJob adds the settings that preflight checked to p.
func describeJob(p *receipt.Predicate, j *job.Job) {
	p.Policy, p.Agent = j.PolicyDigest, receipt.Agent{Name: "command"}
	for _, file := range j.Settings {
		switch {
		case file.Path == j.Manifest, filepath.Join(j.Workspace, file.Path) == j.Manifest:
			p.Manifest = fsutil.Digest(file.Sum)
		case file.Path == assets.LockName:
			p.Lock = fsutil.Digest(file.Sum)
		}
	}
	for _, a := range j.Assets() {
		if !a.Hidden {
			p.Assets = append(p.Assets, receipt.Asset{Path: a.Path, Digest: string(a.Digest)})
		}
	}
	if j.Agent != nil {
		p.Agent = receipt.Agent{Name: j.Agent.Name, Version: j.Agent.Version, Model: j.Agent.Model}
	}
	if j.Image != nil {
		p.Sandbox.Image = j.Image.Ref.Digest
	}
}

// hostsReached returns each HOST:PORT that the run reached through the proxy or the broker, sorted.
func hostsReached(s *session.Session, j *job.Job) ([]string, error) {
	record, err := run.Open(s.StateDir, s.Journal.ID)
	if err != nil {
		return nil, err
	}
	state := record.State()
	hosts, whole := proxy.Reached(state.Network)
	if !whole {
		hosts = append(hosts, "(more than the log holds)")
	}
	if s.Result.Usage != nil && s.Result.Usage.Requests > 0 {
		for _, route := range j.Agent.Login.Routes {
			if u, err := url.Parse(route.Upstream); err == nil && route.Model {
				u.Host = cmp.Or(s.Result.Usage.Host, u.Host) // The account's plan may have a host of its own.
				hosts = append(hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts))), state.Damage
}
