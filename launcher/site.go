package launcher

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/network/proxy"
	"agentflow/sandbox"
)

// A site is a proved sandbox with its proxy running and its build cache in
// place. The worker has one, and the checks another.
type site struct {
	box   *sandbox.Box
	proxy *proxy.Proxy
	// bareEnv is env without the variables that may be credentials.
	env, bareEnv []string
}

// hostPorts lists the allowed ports of this machine's loopback, which clients
// reach without asking the proxy.
func (l *launch) hostPorts() (ports []int) {
	for _, entry := range l.job.Network {
		if port, local := entry.LocalPort(); local {
			ports = append(ports, port)
		}
	}
	return ports
}

func (l *launch) networkEntries() []string {
	entries := make([]string, len(l.job.Network))
	for i, entry := range l.job.Network {
		entries[i] = entry.String()
	}
	return entries
}

func (l *launch) workerSpec(private string) sandbox.Spec {
	spec := l.job.WorkerSpec(l.place, private)
	spec.HostPorts = l.hostPorts()
	if l.tree != nil {
		// git status finds new files by listing from the top. In a worktree these
		// folders hold only names that Git's index shows anyway.
		for dir := filepath.Dir(l.tree.Dir); fsutil.Within(l.tree.Top, dir); dir = filepath.Dir(dir) {
			spec.Listed = append(spec.Listed, dir)
		}
	}
	return spec
}

// portTries is how many sandboxes are built before a denied port refuses the launch.
const portTries = 3

// onWorkingPorts calls open again if Seatbelt has denied a port that the profile
// allows, which is known to happen now and then. Each call takes new ports.
func onWorkingPorts[T any](l *launch, open func() (T, error)) (T, error) {
	for try, earlier := 1, len(l.result.Findings); ; try++ {
		opened, err := open()
		if !finding.Has(err, finding.ProbePortDenied) || try == portTries {
			return opened, err
		}
		l.result.Findings = l.result.Findings[:earlier] // The next call repeats them.
	}
}

// openSite starts the proxy even when no host is allowed, so that the operator
// learns which hosts were wanted.
func (l *launch) openSite(ctx context.Context, spec sandbox.Spec, checks bool) (*site, sandbox.Proof, error) {
	presets, err := l.job.AddCache(&spec, checks)
	if err != nil {
		return nil, sandbox.Proof{}, err
	}
	port, err := spec.AddPort()
	if err != nil {
		return nil, sandbox.Proof{}, err
	}
	box, proof, err := sandbox.Open(ctx, spec)
	if err != nil {
		return nil, proof, err
	}
	s := &site{box: box, proxy: proxy.Serve(port.Listener(), proxy.Config{
		Allow: l.job.Network, Getenv: os.Getenv,
		// A journal that cannot be written is reported by the launcher's next event.
		Log: func(d proxy.Decision) { _ = l.record.Note("network", d) },
	})}
	for number, listener := range box.Forwarded() {
		s.proxy.Forward(listener, number)
	}
	allowed, own := l.job.WorkerEnv, []string{"AGENTFLOW_RUN=" + l.record.ID}
	if checks {
		allowed = l.job.CheckEnv
	}
	if l.job.Repo != nil {
		// Git would stop looking for .git at the first of the sandbox's mounts.
		own = append(own, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	if l.task != nil {
		own = append(own, "AGENTFLOW_TASK="+l.task.ID)
	}
	s.env, s.bareEnv = job.Overlay(presets, allowed, s.proxy.Env(), own), job.Overlay(presets, l.job.CheckEnv, s.proxy.Env(), own)
	return s, proof, nil
}

// closeSite reports each host that was denied, with the line that would allow it.
func (l *launch) closeSite(s *site) (discarded []string, err error) {
	s.proxy.Close()
	for _, d := range s.proxy.Denied() {
		f := finding.Finding{
			Code: finding.HostDenied, Problem: fmt.Sprintf("a connection to %s, port %d, was denied (%s)", d.Host, d.Port, d.Reason),
			Next: "no network entry can allow that; see docs/network.md",
		}
		if d.Entry != "" {
			f.Next = fmt.Sprintf("to allow it, pass --allow-host %s, or add to the manifest: network: [%s]", ui.Word(d.Entry), strconv.Quote(d.Entry))
		}
		if !slices.Contains(l.result.Findings, f) {
			l.result.Findings = append(l.result.Findings, f)
		}
	}
	return s.box.Close()
}
