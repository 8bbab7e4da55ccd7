package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/program"
	"agentflow/sandbox/internal/bundle"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
	"agentflow/sandbox/internal/wire"
)

// ociBackend has a runtime run what the linux back end would have built.
type ociBackend struct{ linuxBackend }

func (b ociBackend) plan(r stage.Request, self string) (*layout, error) {
	l, made, err := b.planMounted(r, view.Entry{Path: bundle.Init, Source: self, Access: view.Read, Kind: view.File})
	if err != nil {
		return nil, err
	}
	steps := l.steps
	l.text = func(spec Spec) (string, error) {
		rendered, err := renderBundle(spec, steps)
		if err != nil {
			return "", err
		}
		config, err := json.MarshalIndent(rendered.Spec, "", "  ")
		return string(config) + "\n", err
	}
	l.confine = func(h *helper, spec Spec, p *ports) error {
		if err := writeFiles(made); err != nil {
			return err
		}
		setup := spec.setup(steps)
		setup.GVisor = spec.onGVisor()
		if setup.GVisor {
			l.relayed = true
			l.noTerminal = finding.Finding{
				Code: finding.RuntimeNoTerminal, Problem: "gVisor cannot hand out a terminal, and a worker never gets the caller's own",
				Next: "add </dev/null to run it without one, or use --runtime runc",
			}
		}
		if spec.Image != "" {
			if err := requireStatic(self); err != nil {
				return err
			}
		}
		if setup.Container, err = container(spec, steps); err != nil {
			return err
		}
		if err := h.control.Send(setup.Container); err != nil {
			return h.explainLoss(err)
		}
		return h.build(setup, p)
	}
	return l, nil
}

// requireStatic returns a finding unless this program is statically linked. A dynamic program would
// load the image's loader and libraries into the container's init, where they would run before
// Landlock and could fake the probe's answer.
func requireStatic(self string) error {
	loader, err := program.Needs(self)
	if err != nil || len(loader) == 0 {
		return err
	}
	return finding.Finding{
		Code: finding.ImageConflict, Problem: fmt.Sprintf("this agentflow is not static, so the image's %s would start the process that confines the worker", loader[0]),
		Next: "use a release, or build with make install or CGO_ENABLED=0",
	}
}

func renderBundle(spec Spec, steps []mounts.Step) (bundle.Bundle, error) {
	c := bundle.Config{
		Steps: steps, Image: spec.Image, Role: roleContained, GVisor: spec.onGVisor(),
		Tasks: int64(spec.Processes + confine.OwnThreads), FileSize: spec.FileSize,
	}
	if c.GVisor {
		c.Role = roleGuest
	}
	b, err := bundle.Render(c)
	if err == nil {
		spec.annotateLimits(b.Spec.Annotations)
	}
	return b, err
}

func container(spec Spec, steps []mounts.Step) (*confine.Container, error) {
	runtime, err := spec.findRuntime()
	if err != nil {
		return nil, err
	}
	c := runtimeInvocation(runtime, filepath.Join(spec.Private, "bundle"))
	if spec.Image != "" {
		image, err := filepath.EvalSymlinks(spec.Image)
		if info, _ := os.Stat(image); err != nil || !filepath.IsAbs(image) || !info.IsDir() {
			return nil, finding.Finding{
				Code: finding.SandboxFailed, Problem: fmt.Sprintf("the image's folder %q is missing", spec.Image), Next: "launch again, which unpacks it anew",
			}
		}
		c.Image = wire.Raw(image)
	}
	c.Bundle, err = renderBundle(spec, steps)
	return c, err
}
