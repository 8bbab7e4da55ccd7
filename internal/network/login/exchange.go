package login

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// ErrUnsafeAnswer means that an answer was withheld, because it holds the login or cannot be searched for it.
var ErrUnsafeAnswer = errors.New("the registry's answer is withheld, since it may quote your login")

// Apply adds the login to a request. It keeps only the headers that a download needs. Others could
// replace the method or the path, or ask for a range and so get a quoted login in pieces.
func (l *Login) Apply(r *http.Request) {
	asked := r.Header
	r.Header = http.Header{"Authorization": {l.credential.header.value}, "Accept-Encoding": {"identity"}}
	for _, name := range []string{"Accept", "User-Agent", "Cache-Control", "If-None-Match", "If-Modified-Since"} {
		if values := asked[name]; values != nil {
			r.Header[name] = values
		}
	}
	if strings.Contains(asked.Get("Accept-Encoding"), "gzip") {
		r.Header.Set("Accept-Encoding", "gzip")
	}
}

// Screen keeps the login, and any session that it opened, out of the answer to a request that Apply
// has changed. If the body holds the login, reading it fails before that part.
func (l *Login) Screen(resp *http.Response) error {
	secrets := l.credential.header.secrets
	for name, values := range resp.Header {
		quotes := func(secret string) bool { return strings.Contains(strings.Join(values, "\n"), secret) }
		if name == "Set-Cookie" || name == "Accept-Ranges" || name == "Authorization" || slices.ContainsFunc(secrets, quotes) {
			delete(resp.Header, name)
		}
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return ErrUnsafeAnswer
	}
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		// Such an answer is the likeliest to quote a part of the login.
		_ = resp.Body.Close()
		resp.Header, resp.Trailer, resp.ContentLength = http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, nil, -1
		resp.Body = io.NopCloser(strings.NewReader(fmt.Sprintf("agentflow: %s refused the login in your own settings\n", l.Host())))
		return nil
	}
	s := &screened{Closer: resp.Body, from: resp.Body, resp: resp}
	// A client that did not ask for gzip stores the bytes as they come, as pip does with a .tar.gz.
	hasBody := resp.Request.Method != http.MethodHead && resp.StatusCode != http.StatusNotModified && resp.ContentLength != 0
	if hasBody && resp.Request.Header.Get("Accept-Encoding") == "gzip" && resp.Header.Get("Content-Encoding") == "gzip" {
		plain, err := gzip.NewReader(resp.Body)
		if err != nil {
			return ErrUnsafeAnswer
		}
		s.from, resp.ContentLength = plain, -1
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
	}
	for _, secret := range secrets {
		s.secrets, s.hold = append(s.secrets, []byte(secret)), max(s.hold, len(secret)-1)
	}
	resp.Body, resp.Trailer = s, nil
	return nil
}

// screened passes a body on until it finds a secret. It holds back the last bytes, which may start one.
type screened struct {
	io.Closer
	from    io.Reader
	resp    *http.Response
	secrets [][]byte
	hold    int
	pending bytes.Buffer
	err     error
}

func (s *screened) Read(p []byte) (int, error) {
	for s.err == nil && s.pending.Len() <= s.hold && len(p) > 0 {
		var n int
		n, s.err = s.from.Read(p)
		s.pending.Write(p[:n])
		if slices.ContainsFunc(s.secrets, func(secret []byte) bool { return bytes.Contains(s.pending.Bytes(), secret) }) {
			s.err = ErrUnsafeAnswer
		}
	}
	switch {
	case s.err == nil:
		return s.pending.Read(p[:min(len(p), max(0, s.pending.Len()-s.hold))])
	case errors.Is(s.err, io.EOF):
		s.resp.Trailer = nil // The transport has just filled them in.
		return s.pending.Read(p)
	}
	return 0, s.err
}
