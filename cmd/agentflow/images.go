package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/ui"
	"agentflow/internal/oci/image"
	"agentflow/internal/oci/imageref"
	"agentflow/preflight"
)

func imagesCommand(a *app) *cobra.Command {
	return group("images", "Pull, list and remove the container images that workers run on",
		pullImagesCommand(a), listImagesCommand(a), removeImagesCommand(a))
}

func pullImagesCommand(a *app) *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use:     "pull",
		Short:   "Pull and verify this project's images, so that it can be launched offline",
		Example: "  agentflow images pull",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return pullImages(cmd.Context(), a, request) },
	}
	manifestFlag(cmd, &request)
	return cmd
}

func pullImages(ctx context.Context, a *app, request preflight.Request) error {
	project, err := preflight.Open(request)
	if err != nil {
		return err
	}
	wants, err := project.Images(ctx)
	if err != nil {
		return err
	}
	images, meter := []*image.Image{}, a.meter()
	for _, want := range wants {
		pulled, err := image.In(project.StateDir()).Pull(ctx, want, meter.show)
		meter.clear()
		if err != nil {
			return err
		}
		pulled.Reference = want.Ref.String()
		if !slices.ContainsFunc(images, func(i *image.Image) bool { return i.Digest == pulled.Digest }) {
			images = append(images, pulled)
			printVerified(a, pulled.SignedBy)
		}
	}
	return a.print(struct {
		Version int            `json:"version"`
		Images  []*image.Image `json:"images"`
	}{1, images}, func(w io.Writer) {
		if len(images) == 0 {
			fmt.Fprintln(w, "the manifest names no image")
		}
		for _, i := range images {
			fmt.Fprintln(w, ui.Line(i.Ready()))
		}
	})
}

func printVerified(a *app, keys []string) {
	for _, id := range keys {
		fmt.Fprintln(a.stderr, "verified the signature of", id)
	}
}

func listImagesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show the images in this machine's cache",
		Example: "  agentflow images list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			state, err := preflight.StateDir()
			if err != nil {
				return err
			}
			entries, unusable := image.In(state).List()
			printFindings(a.stderr, finding.From(unusable))
			return a.print(struct {
				Version int           `json:"version"`
				Images  []image.Entry `json:"images"`
			}{1, entries}, func(w io.Writer) { printImages(w, entries) })
		},
	}
}

func printImages(w io.Writer, entries []image.Entry) {
	if len(entries) == 0 {
		fmt.Fprintln(w, "no image is cached")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SIZE\tPULLED\tIMAGE")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\t%s\n", image.Size(e.Bytes), e.Pulled.Local().Format(time.DateOnly), ui.Line(e.Reference))
	}
	_ = table.Flush()
}

func removeImagesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remove DIGEST",
		Short:   "Delete a cached image, named by its reference, its digest or the start of its digest",
		Example: "  agentflow images remove 3f9a1c",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := preflight.StateDir()
			if err != nil {
				return err
			}
			digest, err := image.In(state).Remove(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(struct {
				Version int    `json:"version"`
				Removed string `json:"removed"`
			}{1, digest}, func(w io.Writer) { fmt.Fprintln(w, "removed", digest) })
		},
	}
}

// addImage implements `assets add` for a container image. It does not decode the manifest, because
// the manifest may still hold the very tag that is to be replaced by a digest.
func addImage(ctx context.Context, a *app, text string, keys []*signing.Key) error {
	ref, err := imageref.Parse(text)
	if err != nil {
		return err
	}
	project, err := preflight.Open(preflight.Request{})
	if err != nil {
		return err
	}
	ref, signedBy, err := image.Resolve(ctx, image.Want{Ref: ref, Workspace: project.Workspace(), Demands: []image.Demand{{By: "--key", Keys: keys}}})
	if err != nil {
		return err
	}
	printVerified(a, signedBy)
	written := false
	if project.Manifest() != "" {
		if written, err = image.Pin(project.Manifest(), ref); err != nil {
			return err
		}
	}
	return a.print(struct {
		Version  int      `json:"version"`
		Image    string   `json:"image"`
		SignedBy []string `json:"signed_by"`
		Written  bool     `json:"written"`
	}{1, ref.String(), signedBy, written}, func(w io.Writer) {
		fmt.Fprintln(w, "image:", ref)
		if written {
			fmt.Fprintf(a.stderr, "pinned in %s\n  next: agentflow trust\n", ui.Line(project.Manifest()))
		} else {
			fmt.Fprintln(a.stderr, "no manifest was changed\n  next: put that field in agentflow.yaml, then run: agentflow trust")
		}
	})
}
