package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

type linuxBackend struct {
	// overlays is off where the disk cannot hold one; scratch is copied then.
	overlays bool
}

func (linuxBackend) private(spec Spec) string { return spec.Private }

func (b linuxBackend) plan(r stage.Request, _ string) (*layout, error) {
	area, uppers, err := stage.Mounted(r, b.overlays)
	if err != nil {
		return nil, err
	}
	share := view.Entry{Path: mounts.Share, Source: filepath.Join(r.Private, shareName), Access: view.Read, Kind: view.Folder}
	steps := mounts.Render(view.New(append(area.View, share)), uppers)
	return &layout{
		area: area, home: mounts.Home, temp: mounts.Temp, share: mounts.Share,
		probeIP: "127.0.0.2",
		text: func(Spec) (string, error) {
			var text strings.Builder
			text.WriteString("# An empty read-only root with its own /proc and /dev, then:\n")
			for _, step := range steps {
				fmt.Fprintln(&text, step)
			}
			return text.String(), nil
		},
		confine: func(h *helper, spec Spec, p *ports) error {
			var failure confine.Failure
			err := h.gate.Send(confine.Setup{Steps: steps, Processes: spec.Processes, Ports: spec.wanted()})
			if err == nil {
				err = h.gate.Receive(&failure)
			}
			if err != nil {
				return h.lastWords(err)
			}
			if failure.Stage != "" {
				return failure
			}
			return p.receive(h.gate, spec.wanted())
		},
	}, nil
}
