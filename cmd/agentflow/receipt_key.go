package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/receipt"
	"agentflow/preflight"
)

func receiptKeyCommand(a *app) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "receipt-key",
		Short: "Print the public key that verifies this machine's receipts, or list it in the lock file",
		Example: `  agentflow receipt-key > ann.pub          for agentflow verify --key, or for cosign
  agentflow receipt-key --add ann-laptop   for teammates and CI`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := preflight.Open(preflight.Request{})
			if err != nil {
				return err
			}
			add := cmd.Flags().Changed("add")
			if add && project.Manifest() == "" && !fsutil.Exists(filepath.Join(project.Workspace(), ".git")) {
				return finding.Finding{
					Code: finding.ManifestMissing, Problem: "no project is here, so nothing would read the key in this folder's " + assets.LockName,
					Next: "run this beside agentflow.yaml, or at the top of the clone",
				}
			}
			signer, err := receipt.OwnKey(project.ConfigDir())
			if err != nil {
				return err
			}
			key := signer.Public()
			if add {
				if err := assets.ListReceiptKey(project.Workspace(), name, key); err != nil {
					return err
				}
			}
			return a.print(struct {
				Version int    `json:"version"`
				ID      string `json:"id"`
				PEM     string `json:"pem"`
			}{1, key.ID(), string(key.PEM())}, func(w io.Writer) {
				if add {
					fmt.Fprintf(w, "listed %s; commit %s to tell your team\n", key.ID(), assets.LockName)
					return
				}
				fmt.Fprintln(a.stderr, "the key's id is", key.ID())
				fmt.Fprintf(w, "%s", key.PEM())
			})
		},
	}
	cmd.Flags().StringVar(&name, "add", "", "list the key in agentflow.lock under this `name`")
	return cmd
}
