package sandbox

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/shield"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

type linuxBackend struct {
	// overlays is false if the disk cannot hold an overlay. Scratch folders are then copied.
	overlays bool
	alias    alias
	// shielded holds the folders in which a hidden file gets a shield.
	shielded []string
	// gateway and standIns are as in Spec.
	gateway  bool
	standIns []netip.Prefix
	onImage  bool
}

func (linuxBackend) private(spec Spec) string { return spec.Private }

func (b linuxBackend) plan(r stage.Request, _ string) (*layout, error) {
	l, made, err := b.planMounted(r)
	if err != nil {
		return nil, err
	}
	l.text = func(Spec) (string, error) {
		var text strings.Builder
		text.WriteString("# An empty read-only root with its own /proc and /dev, then:\n")
		for _, step := range l.steps {
			fmt.Fprintln(&text, step)
		}
		return text.String(), nil
	}
	l.confine = func(h *helper, spec Spec, p *ports) error {
		if err := writeFiles(made); err != nil {
			return err
		}
		return h.build(spec.setup(l.steps), p)
	}
	return l, nil
}

// planMounted lays out a sandbox that has a root of its own. The caller writes the files before the root is built.
func (b linuxBackend) planMounted(r stage.Request, more ...view.Entry) (*layout, []madeFile, error) {
	area, uppers, err := stage.Mounted(r, b.overlays)
	if err != nil {
		return nil, nil, err
	}
	more = append(more, view.Entry{Path: mounts.Share, Source: filepath.Join(r.Private, shareName), Access: view.Read, Kind: view.Folder})
	made := b.nameFiles(r.View, r.Private)
	for _, f := range made {
		more = append(more, f.Entry)
	}
	l := &layout{area: area, home: mounts.Home, temp: mounts.Temp, share: mounts.Share, probeIP: probeAddress(b.standIns)}
	v, shields := shield.Plan(view.New(append(area.View, more...)), b.shielded, r.Private)
	steps := mounts.Render(v, uppers)
	l.alias, l.steps, l.shields = b.alias, b.alias.move(steps, r.Private), shields
	l.world = func(spec Spec) reach.World { return reach.Mounted(steps, area.Made, spec.Image, r.Private) }
	return l, made, nil
}

func (s Spec) setup(steps []mounts.Step) confine.Setup {
	setup := confine.Setup{Steps: steps, Processes: s.Processes, Ports: s.allowedPorts(), Gateway: s.Gateway}
	for _, prefix := range s.StandIns {
		setup.StandIns = append(setup.StandIns, prefix.String())
	}
	return setup
}

// build has the helper carry out a set-up, and takes over its listeners.
func (h *helper) build(setup confine.Setup, p *ports) error {
	var failure confine.Failure
	err := h.control.Send(setup, h.locks...)
	if err == nil {
		err = h.control.Receive(&failure)
	}
	if err != nil {
		return h.explainLoss(err)
	}
	if failure.Stage != "" {
		return failure
	}
	if err := p.receive(h.control, setup.Ports); err != nil || !setup.Gateway {
		return err
	}
	p.gateway, err = receiveGateway(h.control)
	return err
}
