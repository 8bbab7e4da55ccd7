package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/network/hosts"
	"agentflow/policies"
	"agentflow/preflight"
	"agentflow/sandbox"
)

func trustCommand(a *app) *cobra.Command {
	var request preflight.Request
	var yes bool
	cmd := &cobra.Command{
		Use:     "trust",
		Short:   "Consent to what this project asks for beyond the default policy",
		Example: "  agentflow trust\n  agentflow trust --yes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runTrust(cmd.Context(), a, request, yes) },
	}
	manifestFlag(cmd, &request)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "consent without being asked")
	return cmd
}

func runTrust(ctx context.Context, a *app, request preflight.Request, yes bool) error {
	project, err := preflight.Open(request)
	if err != nil {
		return err
	}
	requests, err := project.Requests(ctx)
	if err != nil {
		return err
	}
	message := "this project asks for nothing that you have not granted"
	if len(requests) > 0 {
		fmt.Fprintf(a.stderr, "%s asks that its workers may:\n", ui.Line(project.Workspace()))
		for _, r := range requests {
			fmt.Fprintf(a.stderr, "  %s\n", describeRequest(r))
		}
		if sandbox.Native() == sandbox.Seatbelt && slices.ContainsFunc(requests, isOtherMachine) {
			fmt.Fprintln(a.stderr, "  have macOS verify certificates, which can carry data to any host")
		}
		if !yes && !a.confirm(ctx, "Grant this?") {
			return finding.Finding{Code: finding.ConsentNeeded, Problem: "nothing was granted", Next: "if you agree, run: agentflow trust --yes"}
		}
		if err := project.Grant(requests); err != nil {
			return err
		}
		message = "granted; a wider request will need your consent again"
	}
	return a.print(struct {
		Version   int                `json:"version"`
		Workspace string             `json:"workspace"`
		Granted   []policies.Request `json:"granted"`
	}{1, project.Workspace(), append([]policies.Request{}, requests...)}, func(w io.Writer) { fmt.Fprintln(w, message) })
}

func isOtherMachine(r policies.Request) bool {
	host, err := hosts.Parse(r.Value)
	return r.Kind == "host" && err == nil && hosts.List{host}.ReachesOtherMachines()
}

func describeRequest(r policies.Request) string {
	if r.Kind == "listen" {
		return "listen on TCP ports (local_servers). On macOS they can then connect to every TCP port of\n" +
			"    this Mac, such as a database's or a Beads server's, and other machines can connect to them"
	}
	return requestVerb(r.Kind) + " " + ui.Line(r.Value)
}

func requestVerb(kind string) string {
	switch kind {
	case "program":
		return "run and read this program, with what it needs:"
	case "host":
		return "connect to"
	case "registry":
		return "see your registry's full address, whose path may hold a token, at"
	case "login":
		return "download any package that your login can read, without seeing the login, from"
	case "env":
		return "see the variable"
	case "reveal":
		return "read hidden files that match"
	case "key":
		return "load assets approved with the key"
	case "receipt-key":
		return "have their work accepted on receipts signed with the key"
	case "image":
		return "run the programs of this image, pulled with your registry login:"
	case "limit":
		return "use the higher limit"
	}
	return kind
}

// confirm asks a yes-or-no question. It returns false without asking if stdin is not a terminal.
func (a *app) confirm(ctx context.Context, question string) bool {
	if !term.IsTerminal(int(a.stdin.Fd())) {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
