package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/network/clients"
	"agentflow/internal/network/login"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// An openBox is a proved sandbox with its proxy running and its build cache in
// place. The worker has one, and the checks another.
type openBox struct {
	box    *sandbox.Box
	proxy  *proxy.Proxy
	extras workdir.Extras
	caches *job.CheckCaches
	// needless is a host whose denial is not reported, or "".
	needless string
	// bareEnv is env without the variables that may be credentials.
	env, bareEnv []string
}

// openSandbox starts the proxy even when no host is allowed, so that the operator
// learns which hosts were wanted.
func openSandbox(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, spec *sandbox.Spec, use workdir.Purpose) (*openBox, sandbox.Proof, error) {
	if use == workdir.ForWorker {
		presets, err := p.Job.AddCache(spec)
		if err != nil {
			return nil, sandbox.Proof{}, err
		}
		return openWithPresets(ctx, s, p, ws, spec, use, presets)
	}
	caches, err := p.Job.AddCheckCaches(ctx, spec, checkWarmer(ctx, s, p, ws, s.Say))
	if err != nil {
		return nil, sandbox.Proof{}, err
	}
	b, proof, err := openWithPresets(ctx, s, p, ws, spec, use, caches.Env)
	if err != nil {
		return nil, proof, errors.Join(err, caches.Close())
	}
	b.caches = caches
	if err := prepareChecks(ctx, p.Job, b); err != nil {
		_, _ = b.close(s) // err is the cause to report.
		return nil, proof, err
	}
	return b, proof, nil
}

// openWithPresets is the rest of openSandbox. presets are the toolchains' variables.
func openWithPresets(
	ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, spec *sandbox.Spec, use workdir.Purpose, presets []string,
) (_ *openBox, _ sandbox.Proof, err error) {
	port, err := addProxy(spec, p.Job)
	if err != nil {
		return nil, sandbox.Proof{}, err
	}
	extras, err := ws.Extras(ctx, use)
	if err != nil {
		return nil, sandbox.Proof{}, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, extras.Discard())
		}
	}()
	addWatch(s, p.Job, spec, use)
	extras.Apply(spec)
	box, proof, err := sandbox.Open(ctx, *spec)
	if err != nil {
		return nil, proof, err
	}
	defer func() {
		if err != nil {
			_, _ = box.Close() // err is the cause to report.
		}
	}()
	if err := box.LinkInHome(p.Job.HomeLinks); err != nil {
		return nil, proof, err
	}
	served, tools, err := serveProxy(s, p.Job, port, box)
	if err != nil {
		return nil, proof, err
	}
	b := &openBox{box: box, extras: extras, proxy: served}
	s.SetSecrets(s.Secrets.WithEnv(b.proxy.Env()))
	allowed, own := p.Job.WorkerEnv, append(slices.Clone(extras.Env), "AGENTFLOW_RUN="+s.Journal.ID)
	if use == workdir.ForChecks {
		allowed = p.Job.CheckEnv
	}
	if p.task != nil {
		own = append(own, "AGENTFLOW_TASK="+p.task.ID)
	}
	b.env = tools.Apply(job.Overlay(presets, allowed, b.proxy.Env(), own))
	b.bareEnv = tools.Apply(job.Overlay(presets, p.Job.CheckEnv, b.proxy.Env(), own))
	return b, proof, nil
}

// addProxy gives a sandbox what serveProxy needs, and returns the proxy's port.
func addProxy(spec *sandbox.Spec, j *job.Job) (*sandbox.Port, error) {
	spec.Gateway, spec.StandIns = true, proxy.StandIns(j.Network)
	return spec.AddPort()
}

// serveProxy starts a sandbox's proxy, and returns the settings that some tools need beside its
// variables. Any goroutine may call it.
func serveProxy(s *session.Session, j *job.Job, port *sandbox.Port, box *sandbox.Box) (_ *proxy.Proxy, tools clients.Settings, err error) {
	var logins login.List
	var authorities []string
	for _, setup := range j.Toolchains {
		logins, authorities = append(logins, setup.Logins...), append(authorities, setup.Authorities...)
		if err := addToHome(box, setup.Home, j.HomeLinks); err != nil {
			return nil, tools, err
		}
	}
	authority, err := logins.Authority()
	if err != nil {
		return nil, tools, err
	}
	own := login.Certificates(authorities)
	trusted := own
	if authority != nil {
		trusted = slices.Concat(authority.PEM, own)
	}
	if err := tools.Trust(trusted, box.Share); err != nil {
		return nil, tools, err
	}
	served := proxy.Serve(port.Listener(), proxy.Config{
		Allow: j.Network, Logins: logins, Authority: authority, OwnCertificates: own, Getenv: os.Getenv,
		Log: func(d proxy.Decision) { s.NoteInBackground(run.Network.With(d)) },
	})
	for number, listener := range box.Forwarded() {
		served.Forward(listener, number)
	}
	if gateway := box.Gateway(); gateway != nil {
		served.ServeGateway(gateway)
		if authority != nil {
			tools.UseProxyInYarn(served.URL())
		}
	} else if j.Network.ReachesOtherMachines() {
		if err := tools.UseProxy(served.URL(), box.Share); err != nil {
			served.Close()
			return nil, tools, err
		}
	}
	return served, tools, nil
}

// addToHome puts read-only files into a sandbox's HOME, unless the manifest has taken their names.
func addToHome(box *sandbox.Box, files, taken map[string]string) error {
	for name, content := range files {
		if taken[name] != "" || taken[filepath.Dir(name)] != "" {
			continue
		}
		path, err := box.Share("home"+strings.ReplaceAll(name, "/", "-"), []byte(content))
		if err == nil {
			err = box.LinkInHome(map[string]string{name: path})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// close reports each host that was denied, with the line that would allow it. It
// returns the paths that were written outside the write paths and thrown away.
func (b *openBox) close(s *session.Session) (discarded []string, err error) {
	b.proxy.Close()
	for _, d := range b.deniedHosts() {
		f := finding.Finding{
			Code: finding.HostDenied, Problem: fmt.Sprintf("a connection to %s, port %d, was denied (%s)", d.Host, d.Port, d.Reason),
			Next: "no network entry can allow that; see docs/network.md",
		}
		if d.Entry != "" {
			f.Next = fmt.Sprintf("to allow it, pass --allow-host %s, or add to the manifest: network: [%s]", ui.Word(d.Entry), strconv.Quote(d.Entry))
		}
		if d.Port == 0 {
			f.Problem = fmt.Sprintf("a lookup of %s was denied (%s)", d.Host, d.Reason)
			if d.Entry != "" {
				f.Next += "; for a port other than 443 or 80, add :PORT to the name"
			}
		}
		if !slices.Contains(s.Result.Findings, f) {
			s.Report(f)
		}
	}
	for _, f := range b.box.Findings() {
		s.Report(f)
	}
	discarded, err = b.box.Close()
	s.SavedSecrets = append(s.SavedSecrets, b.box.Masked()...)
	return discarded, errors.Join(err, b.extras.Discard(), b.caches.Close())
}

// portTries is how many sandboxes are built before a denied port refuses the launch.
const portTries = 3

// retryOnDeniedPort calls open again if Seatbelt has denied a port that the profile
// allows, which is known to happen now and then. Each call takes new ports.
func retryOnDeniedPort[T any](s *session.Session, open func() (T, error)) (T, error) {
	for try, earlier := 1, len(s.Result.Findings); ; try++ {
		opened, err := open()
		if !finding.Has(err, finding.ProbePortDenied) || try == portTries {
			return opened, err
		}
		s.Result.Findings = s.Result.Findings[:earlier] // The next call repeats them.
	}
}

// deniedHosts returns what the proxy has denied, without the host that the agent's CLI tries by
// itself and does not need.
func (b *openBox) deniedHosts() []proxy.Denial {
	return slices.DeleteFunc(slices.Clone(b.proxy.Denied()), func(d proxy.Denial) bool { return d.Host == b.needless && d.Port == 443 })
}
