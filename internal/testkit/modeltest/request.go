package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// A Request is what the server was sent.
type Request struct {
	Method, Path string
	Header       http.Header
	// Key is the x-api-key header, or else the bearer token.
	Key   string
	Model string
	// Tools names the tools on offer, without their namespaces.
	Tools []string
	Body  string

	// calls counts the scripted tool calls that the conversation holds.
	calls int
	// offers is Tools, with the namespaces.
	offers []offer
}

// callPrefix starts the id of each tool call; its number follows.
const callPrefix = "call_modeltest_"

type tool struct {
	Type, Name string
	Function   struct{ Name string }
	Tools      []tool
}

func parse(r *http.Request, body []byte) Request {
	req := Request{Method: r.Method, Path: r.URL.Path, Header: r.Header.Clone(), Body: string(body)}
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	req.Key = cmp.Or(r.Header.Get("X-Api-Key"), bearer)

	var fields struct {
		Model string
		Tools []tool
		// Codex declares the tools of its newer models in an input item.
		Input []struct{ Tools []tool }
	}
	_ = json.Unmarshal(body, &fields) // A body of another shape offers no tools.
	req.Model, req.offers = fields.Model, offers("", fields.Tools)
	for _, item := range fields.Input {
		req.offers = append(req.offers, offers("", item.Tools)...)
	}
	for _, o := range req.offers {
		req.Tools = append(req.Tools, o.name)
	}
	for _, rest := range strings.Split(req.Body, `"`+callPrefix)[1:] {
		digits, _, _ := strings.Cut(rest, `"`)
		if n, err := strconv.Atoi(digits); err == nil {
			req.calls = max(req.calls, n+1)
		}
	}
	return req
}

type offer struct{ namespace, name string }

func offers(namespace string, tools []tool) (out []offer) {
	for _, t := range tools {
		if t.Tools != nil {
			out = append(out, offers(t.Name, t.Tools)...)
		} else {
			out = append(out, offer{namespace, cmp.Or(t.Name, t.Function.Name, t.Type)})
		}
	}
	return out
}
