package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentflow/assets"
	"agentflow/internal/ui"
	"agentflow/preflight"
)

func (a *app) assetsCommand() *cobra.Command {
	return group("assets", "Pin the skills that workers load", &cobra.Command{
		Use:     "pin NAME|PATH",
		Short:   "Record a skill's path and digest in agentflow.lock",
		Example: "  agentflow assets pin login\n  agentflow assets pin .agents/skills/login",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.pin(args[0]) },
	})
}

func (a *app) pin(nameOrPath string) error {
	project, err := preflight.Open(preflight.Request{})
	if err != nil {
		return err
	}
	// A typed path starts where the operator stands, which may be a sub-folder.
	if _, err := os.Stat(filepath.Join(nameOrPath, "SKILL.md")); err == nil {
		if nameOrPath, err = filepath.Abs(nameOrPath); err != nil {
			return err
		}
	}
	pin, err := assets.PinSkill(project.Workspace(), nameOrPath)
	if err != nil {
		return err
	}
	return a.print(struct {
		Version int           `json:"version"`
		Name    string        `json:"name"`
		Path    string        `json:"path"`
		Digest  assets.Digest `json:"digest"`
	}{1, pin.Name, pin.Path, pin.Digest}, func(w io.Writer) {
		fmt.Fprintf(w, "pinned %s at %s: %s\n", ui.Line(pin.Name), ui.Line(pin.Path), pin.Digest)
	})
}
