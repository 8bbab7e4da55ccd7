package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/supervisor"
	"agentflow/sandbox/internal/view"
	"agentflow/sandbox/internal/wire"
)

// seatbeltBackend confines commands that see the host's files where they are.
type seatbeltBackend struct{}

// private returns a short path, because the path of a unix socket has at most 103 bytes.
func (seatbeltBackend) private(Spec) string { return "/private/tmp/agentflow-" + rand.Text()[:12] }

func (seatbeltBackend) plan(r stage.Request, self string) (*layout, error) {
	area, err := stage.InPlace(r)
	if err != nil {
		return nil, err
	}
	l := &layout{
		area: area, home: r.Private + "/home", temp: r.Private + "/tmp", share: filepath.Join(r.Private, shareName),
		// macOS has no other loopback address.
		probeIP: "127.0.0.1",
	}
	v := view.New(append(area.View,
		view.Entry{Path: l.home, Access: view.Write, Kind: view.Folder},
		view.Entry{Path: l.temp, Access: view.Write, Kind: view.Folder},
		view.Entry{Path: l.share, Access: view.Read, Kind: view.Folder},
	))
	start := area.Dir
	if area.Clone != "" {
		start = r.Private // Within the private folder, a clone's parents hold no hidden file.
	}
	render := func(spec Spec) (seatbelt.Profile, error) {
		return seatbelt.Render(seatbelt.Config{
			View: v, Sockets: []string{filepath.Join(l.share, socketName)}, Ports: spec.allowedPorts(), Tag: filepath.Base(r.Private),
			LocalServers: spec.LocalServers, Certificates: spec.Certificates, Preferences: spec.Preferences, Start: start, Listed: spec.Listed,
			Names: spec.names(),
		})
	}
	l.world = func(Spec) reach.World { return reach.InPlace(v, area) }
	files := sync.OnceValue(func() seatbelt.Files { return seatbelt.FilesOf(v) })
	l.searchPath = func(folders []string) []string { return searchable(folders, v, files(), l.share) }
	l.text = func(spec Spec) (string, error) {
		profile, err := render(spec)
		return profile.String(), err
	}
	// Only the resident's answer to the probe shows that the sandbox started. The exit codes of
	// sandbox-exec cannot, because any command may return the same codes.
	l.confine = func(h *helper, spec Spec, _ *ports) error {
		profile, err := render(spec)
		if err := errors.Join(err, os.Mkdir(l.home, 0o700), os.Mkdir(l.temp, 0o700), writeWrappers(l.share)); err != nil {
			return err
		}
		argv := profile.Command([]string{self, roleResident})
		return h.lifeline.Send(supervisor.Setup{Command: wire.Convert[wire.Raw](argv), Private: wire.Raw(r.Private), Processes: spec.Processes})
	}
	l.explain = func(h *helper, spec Spec, lost error) error {
		h.hangUp() // The supervisor then says how the resident ended.
		if ending := h.nextLine(5 * time.Second); ending != "" {
			lost = fmt.Errorf("%w (%s)", lost, ending)
		}
		profile, err := render(spec)
		return cmp.Or(err, checkCompiles(profile), lost)
	}
	return l, nil
}

func (seatbeltBackend) spawn(self string, lock []*os.File) (*helper, error) {
	return spawnHelper(self, roleSupervisor, lock, &syscall.SysProcAttr{})
}
