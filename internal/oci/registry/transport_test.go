package registry

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySilenceEndsATransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := watchedConn{near}
		go func() { _, _ = io.Copy(io.Discard, far) }()
		defer far.Close()
		go func() {
			// A slow upload, during which a read waits, and then a slow answer.
			for _, w := range []net.Conn{conn, conn, conn, far, far, far} {
				time.Sleep(idleTimeout - time.Second)
				_, _ = w.Write([]byte("a"))
			}
		}()
		if got, err := io.ReadAll(conn); string(got) != "aaa" || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// noNetwork answers every request itself.
type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

func TestPlainHTTPStaysOnThisMachine(t *testing.T) {
	for url, want := range map[string]error{
		"https://10.0.0.1/": nil, "http://127.0.0.1:5000/": nil, "http://[::1]/": nil, "http://localhost/": nil,
		"http://10.0.0.1/": errPlainHTTP, "http://localhost.example.test/": errPlainHTTP,
	} {
		if _, err := (guard{noNetwork{}}).RoundTrip(httptest.NewRequest(http.MethodGet, url, nil)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", url, err, want)
		}
	}
}
