package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/receipt"
	"agentflow/internal/verify"
	"agentflow/preflight"
)

func verifyCommand(a *app) *cobra.Command {
	var keyFiles []string
	var export string
	cmd := &cobra.Command{
		Use:   "verify [REVISION|BASE..TIP]",
		Short: "Say what the receipts of a commit or a range prove, and which commits have none",
		Example: `  agentflow verify agentflow/app-12                  the newest commit of a task's branch
  agentflow verify origin/main..HEAD                 every commit of a branch
  agentflow verify --key ann.pub --export out HEAD   trust a key this once, and write the files for cosign`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := verify.Request{Revision: append(args, "HEAD")[0]}
			switch {
			case request.Revision == "":
				return usageError{errors.New("the revision is empty")}
			case export != "" && strings.Contains(request.Revision, ".."):
				return usageError{errors.New("--export takes one commit, not a range")}
			}
			if err := completeVerifyRequest(&request, keyFiles); err != nil {
				return err
			}
			report, err := verify.Run(cmd.Context(), request)
			if err != nil {
				return err
			}
			ok := len(report.Findings) == 0
			if ok && export != "" {
				if err := exportReceipts(export, report.Commits[len(report.Commits)-1]); err != nil {
					return err
				}
			}
			err = a.print(struct {
				Version int  `json:"version"`
				OK      bool `json:"ok"`
				*verify.Report
			}{1, ok, report}, func(w io.Writer) {
				printCommits(w, report.Commits)
				printFindings(a.stderr, report.Findings)
			})
			if err != nil || ok {
				return err
			}
			return exitStatus(exitError)
		},
	}
	cmd.Flags().StringArrayVar(&keyFiles, "key", nil, "also trust the public key in this `file`, unless it was revoked; may be repeated")
	cmd.Flags().StringVar(&export, "export", "", "if the commit verifies, write its envelopes, bundles and keys to this `folder`")
	return cmd
}

// completeVerifyRequest adds the folders and the keys to a request.
func completeVerifyRequest(request *verify.Request, keyFiles []string) error {
	for _, file := range keyFiles {
		key, err := publicKey(file)
		if err != nil {
			return err
		}
		request.Keys = append(request.Keys, key.ID())
	}
	project, err := preflight.Open(preflight.Request{})
	if finding.Has(err, finding.HomeUnknown) {
		// There is no operator, so only --key counts.
		if request.Dir, err = os.Getwd(); err == nil {
			request.Dir, err = fsutil.Canonical(request.Dir)
		}
	} else if err == nil {
		request.Dir, request.Config, request.HasManifest = project.Workspace(), project.ConfigDir(), project.Manifest() != ""
	}
	return err
}

// exportReceipts writes three files for the writer's receipt, and three for each review.
func exportReceipts(dir string, e verify.Entry) error {
	err := os.MkdirAll(dir, 0o755)
	for i, s := range append([]*verify.Signed{e.Receipt}, e.Reviews...) {
		name := filepath.Join(dir, "receipt")
		if i > 0 {
			name = filepath.Join(dir, fmt.Sprint("review-", i))
		}
		bundle, bundleErr := json.Marshal(s.Bundle())
		err = cmp.Or(err, bundleErr, os.WriteFile(name+".dsse.json", []byte(s.Envelope()), 0o644),
			os.WriteFile(name+".sigstore.json", bundle, 0o644), os.WriteFile(name+".pub", s.Signer.PEM(), 0o644))
	}
	return err
}

func printCommits(w io.Writer, entries []verify.Entry) {
	for _, e := range entries {
		fmt.Fprintf(w, "%.12s %-8s %s\n", e.Commit, e.Status, ui.Line(e.Subject))
		row := func(label, text string) { fmt.Fprintf(w, "  %-9s %s\n", label+":", ui.Line(text)) }
		switch e.Status {
		case verify.Attempt:
			row("note", fmt.Sprintf("no receipt proves this tree; the receipt of %.12s lists it as earlier work", e.CoveredBy))
		case verify.Merge:
			row("note", "it is the clean merge of its parents; no check ran on the merge itself")
		case verify.Proved:
			printReceipt(row, e.Receipt, e.Reviews)
		case verify.Empty, verify.Unproved:
		}
	}
}

func printReceipt(row func(label, text string), s *verify.Signed, reviews []*verify.Signed) {
	row("task", fmt.Sprintf("%s, by %s at %s, from %.12s", s.Task, s.Actor, s.Time.UTC().Format(time.RFC3339), s.Base))
	row("agent", strings.Join(strings.Fields(s.Agent.Name+" "+s.Agent.Version+" "+s.Agent.Model), " "))
	row("sandbox", strings.TrimSpace(s.Sandbox.Backend+" "+s.Sandbox.Image)+", probe: "+s.Sandbox.Probe)
	row("hosts", cmp.Or(strings.Join(s.Hosts, ", "), "none"))
	for _, check := range s.Checks {
		row("check", map[bool]string{true: "passed: ", false: "FAILED: "}[check.Passed]+check.Command)
	}
	if len(s.Checks) == 0 {
		row("check", "none was run")
	}
	for _, list := range []string{"hosts", "checks"} {
		if n := s.Omitted[list]; n > 0 {
			row("omitted", fmt.Sprint(n, " more ", list))
		}
	}
	row("key", describeSigner(s))
	for _, r := range reviews {
		verdict := map[receipt.Verdict]string{receipt.Approved: "approved", receipt.Findings: "NOT approved, with findings"}[r.Verdict]
		row("review", fmt.Sprintf("%s: %s, by %s, key %s", verdict, r.Task, r.Actor, describeSigner(r)))
	}
	if len(reviews) == 0 {
		row("review", "none")
	}
}

func describeSigner(s *verify.Signed) string {
	if s.By.Own {
		return s.By.ID + " (yours)"
	}
	return s.By.ID + " (" + cmp.Or(s.By.Name, "given with --key") + ")"
}
