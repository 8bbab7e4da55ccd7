package ciwatch

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"agentflow/internal/base/finding"
)

// largestPage leaves room for 100 check runs, each with the longest output.
const largestPage = 32 << 20

// A transport sends GET requests to the API's origin, and refuses all others. It caches each page, and
// returns the cached page when GitHub answers "not modified". It is not safe for concurrent use.
type transport struct {
	api   *url.URL
	token string
	next  http.RoundTripper
	pages map[string]page
}

type page struct {
	etag, link string
	body       []byte
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet || r.URL.Scheme != t.api.Scheme || !strings.EqualFold(r.URL.Host, t.api.Host) {
		return nil, finding.Finding{
			Code:    finding.GitHubRedirected,
			Problem: fmt.Sprintf("%s led to a %s at %s://%s, and agentflow only reads, from the API's own address", t.api, r.Method, r.URL.Scheme, r.URL.Host),
			Next:    "set GITHUB_API_URL to the address that the API really has",
		}
	}
	r = r.Clone(r.Context())
	if t.token != "" {
		r.Header.Set("Authorization", "Bearer "+t.token)
	}
	kept := t.pages[r.URL.String()]
	if kept.etag != "" {
		r.Header.Set("If-None-Match", kept.etag)
	}
	response, err := t.next.RoundTrip(r)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotModified && kept.etag != "":
		response.StatusCode = http.StatusOK
		response.Header.Set("Link", kept.link)
	case response.StatusCode == http.StatusOK:
		kept = page{etag: response.Header.Get("ETag"), link: response.Header.Get("Link")}
		kept.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, largestPage))
	default:
		return response, nil
	}
	_ = response.Body.Close() // All that is wanted has been read.
	if err != nil {
		return nil, err
	}
	t.pages[r.URL.String()], response.Body = kept, io.NopCloser(bytes.NewReader(kept.body))
	return response, nil
}

// serverTime returns the time of a response by GitHub's clock, which also dates the checks. It returns
// zero if the time is unknown.
func serverTime(h http.Header) time.Time {
	at, _ := http.ParseTime(h.Get("Date"))
	return at
}
