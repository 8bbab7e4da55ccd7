package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/ui"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
	"agentflow/preflight"
)

func addCommand(a *app) *cobra.Command {
	var options assets.FetchOptions
	var name string
	var keyFiles []string
	cmd := &cobra.Command{
		Use:   "add SOURCE [-- SERVER-ARGUMENT...]",
		Short: "Copy in a skill, plugin or MCP server at a fixed revision, and leave it unreviewed",
		Long: "Copy in a skill, plugin or MCP server at a fixed revision, and leave it unreviewed.\n" +
			"To update one, add it again at the new revision; assets review then shows what changed.",
		Example: "  agentflow assets add ../skills/pdf\n" +
			"  agentflow assets add https://git.example/skills.git --revision v2 --subdir skills/pdf\n" +
			"  agentflow assets add npm:@modelcontextprotocol/server-filesystem@2026.1.14 -- .\n" +
			"  agentflow assets add oci://registry.example/skills/pdf:2 --key cosign.pub\n" +
			"  agentflow assets add image:registry.example/workers/go:1.26   pin a container image in agentflow.yaml",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, options.Args = args[:dash], args[dash:]
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, file := range keyFiles {
				key, err := publicKey(file)
				if err != nil {
					return err
				}
				options.Keys = append(options.Keys, key)
			}
			if ref, isImage := strings.CutPrefix(args[0], imageref.Scheme); isImage {
				if name+options.Revision+options.Subdir != "" || len(args) > 1 {
					return usageError{errors.New("an image takes no option but --key")}
				}
				return addImage(cmd.Context(), a, ref, options.Keys)
			}
			return withGate(func(cmd *cobra.Command, g *assets.Gate, target assets.Target) error {
				return addAsset(cmd.Context(), a, g, target, name, options)
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&name, "name", "", "the `name` of its folder (default: the source's)")
	flags.StringVar(&options.Revision, "revision", "", "this Git `revision`: a commit, tag or branch, which is recorded as a commit")
	flags.StringVar(&options.Subdir, "subdir", "", "the asset's `folder` in the repository")
	flags.StringArrayVar(&keyFiles, "key", nil, "require a cosign signature by the public key in this `file`")
	return cmd
}

func addAsset(ctx context.Context, a *app, g *assets.Gate, target assets.Target, name string, options assets.FetchOptions) error {
	meter := a.meter()
	options.Progress = meter.show
	fetched, err := g.Fetch(ctx, target, options)
	meter.clear()
	if err != nil {
		return err
	}
	printVerified(a, fetched.SignedBy)
	for _, note := range fetched.Notes {
		fmt.Fprintln(a.stderr, ui.Line(note))
	}
	fetched.Name = cmp.Or(name, fetched.Name)
	added, err := g.Add(fetched)
	if err != nil {
		return err
	}
	return a.print(struct {
		Version int `json:"version"`
		assets.Source
	}{1, added}, func(w io.Writer) {
		fmt.Fprintf(w, "added %s at %s, from %s\n  next: agentflow assets review %s\n",
			ui.Line(added.Name), ui.Line(added.Path), ui.Line(added.Display()), ui.Line(ui.Word(added.Path)))
	})
}

func pushCommand(a *app) *cobra.Command {
	var flags signingFlags
	var sign bool
	cmd := &cobra.Command{
		Use:     "push NAME|PATH REF",
		Short:   "Publish an asset to an OCI registry; the same content gives the same digest",
		Example: "  agentflow assets push pdf registry.example/skills/pdf:2 --key cosign.key",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			asset, err := readReview(cmd, args)
			if err != nil {
				return err
			}
			tree, err := asset.ContentToPublish()
			if err != nil {
				return err
			}
			meter := a.meter()
			options := registry.Options{Progress: func(done, total int64) { meter.show(fmt.Sprintf("sent %d of %d bytes", done, total)) }}
			// The error is ignored, because an asset may also be pushed from outside any project.
			if project, err := preflight.Open(preflight.Request{}); err == nil {
				options.Workspace = project.Workspace()
			}
			if sign || flags.key != "" {
				if options.Signer, err = pushSigner(a, &flags); err != nil {
					return err
				}
			}
			ref, err := registry.Push(cmd.Context(), args[1], asset.Name, asset.Kind, tree, options)
			meter.clear()
			if err != nil {
				return err
			}
			return a.print(struct {
				Version   int             `json:"version"`
				Name      string          `json:"name"`
				Digest    filetree.Digest `json:"digest"`
				Reference string          `json:"reference"`
				Signed    bool            `json:"signed"`
			}{1, asset.Name, asset.Digest, ref, options.Signer != nil}, func(w io.Writer) { fmt.Fprintln(w, ui.Line(ref)) })
		},
	}
	flags.addKey(cmd)
	cmd.Flags().BoolVar(&sign, "sign", false, "sign with your reviewer key")
	return cmd
}

func pushSigner(a *app, flags *signingFlags) (*signing.Signer, error) {
	if flags.key != "" {
		return flags.load(a, "")
	}
	project, err := preflight.Open(preflight.Request{})
	if err != nil {
		return nil, err
	}
	g, err := project.Assets()
	if err != nil {
		return nil, err
	}
	return flags.load(a, g.Config)
}
