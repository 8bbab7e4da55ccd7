package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	downloadBytes = 256 << 20
	// A download takes as long as hundreds of connections, so there are fewer.
	roundsPerDownload = 10
)

// measureProxies times connections and downloads through agentflow, through srt
// and directly, in that order.
func (r rig) measureProxies(ctx context.Context, agentflow string, rounds int, size int64) (connections, downloads []result, err error) {
	listed, unlisted := newServer(), newServer()
	defer listed.Close()
	defer unlisted.Close()
	routes, err := r.routes(agentflow, listed.address())
	if err != nil {
		return nil, nil, err
	}
	clients := make([]*client, len(routes))
	for i, route := range routes {
		if clients[i], err = r.startClient(ctx, route.argv, i < len(routes)-1); err == nil {
			defer func() { err = errors.Join(err, clients[i].stop()) }()
			err = clients[i].prove(unlisted)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", route.name, err)
		}
	}
	connections, err = interleave(routes, rounds, func(i int) (time.Duration, error) { return clients[i].download(listed, 1) })
	if err != nil {
		return nil, nil, err
	}
	downloads, err = interleave(routes, max(1, rounds/roundsPerDownload), func(i int) (time.Duration, error) { return clients[i].download(listed, size) })
	return connections, downloads, err
}

func (r rig) routes(agentflow, allowed string) ([]contender, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	srt, err := r.srt([]string{allowed}, self, "client")
	return []contender{
		{"agentflow", []string{agentflow, "launch", "--allow-host", allowed, "--", self, "client"}},
		srt,
		{"direct", []string{self, "client"}},
	}, err
}

// A server on loopback answers GET /N with N bytes, and counts its requests.
type server struct {
	*httptest.Server
	requests atomic.Int64
}

func newServer() *server {
	s, chunk := &server{}, make([]byte, 1<<20)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Content-Length", r.URL.Path[1:])
		for left, err := strconv.Atoi(r.URL.Path[1:]); left > 0 && err == nil; left -= len(chunk) {
			_, err = w.Write(chunk[:min(left, len(chunk))])
		}
	}))
	return s
}

func (s *server) address() string { return s.Listener.Addr().String() }

// A client is a running copy of clientMain.
type client struct {
	cmd     *exec.Cmd
	proxied bool
	orders  io.WriteCloser
	answers *json.Decoder
	stderr  bytes.Buffer
}

func (r rig) startClient(ctx context.Context, argv []string, proxied bool) (c *client, err error) {
	c = &client{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), proxied: proxied}
	c.cmd.Dir, c.cmd.Env, c.cmd.Stderr, c.cmd.WaitDelay = r.workspace, r.env, &c.stderr, timeout
	// srt's children would outlive a SIGKILL.
	c.cmd.Cancel = func() error { return c.cmd.Process.Signal(syscall.SIGTERM) }
	if c.orders, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.answers = json.NewDecoder(out)
	return c, c.cmd.Start()
}

func (c *client) stop() error {
	_ = c.orders.Close()
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", c.cmd.Path, err, &c.stderr)
	}
	return nil
}

func (c *client) ask(o order) (a answer, err error) {
	if err := json.NewEncoder(c.orders).Encode(o); err != nil {
		return a, err
	}
	err = c.answers.Decode(&a)
	return a, err
}

// prove verifies that a proxied client is confined and that its proxy filters. A server that is not
// listed must be unreachable, both directly and through the proxy.
func (c *client) prove(unlisted *server) error {
	if !c.proxied {
		// The unconfined client must reach the server, which shows that only the sandboxes block
		// it.
		_, err := c.download(unlisted, 1)
		return err
	}
	before, o := unlisted.requests.Load(), order{Server: unlisted.address(), Size: 1}
	if _, err := c.ask(o); err != nil {
		return err
	}
	if unlisted.requests.Load() != before {
		return errors.New("the client can go around the proxy")
	}
	o.Proxied = true
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		switch a, err := c.ask(o); {
		case err != nil || a.Tunnel == http.StatusForbidden:
			return err
		case a.Tunnel != 0 || time.Since(start) > timeout: // Until then, srt's proxy may not be listening yet.
			return fmt.Errorf("the proxy did not refuse a server that is not listed: status %d %s", a.Tunnel, a.Error)
		}
	}
}

// download times one download. It returns an error unless the server received the request, because
// a refusal is fast too.
func (c *client) download(from *server, size int64) (time.Duration, error) {
	before := from.requests.Load()
	switch a, err := c.ask(order{from.address(), size, c.proxied}); {
	case err != nil:
		return 0, err
	case a.Error != "":
		return 0, errors.New(a.Error)
	case from.requests.Load() != before+1:
		return 0, errors.New("the bytes did not come from the server")
	default:
		return a.Took, nil
	}
}
