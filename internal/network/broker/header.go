package broker

import (
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
)

// credentials returns the keys in h, in each place where a provider takes one.
func credentials(h http.Header) []string {
	keys := slices.Concat(h.Values("X-Api-Key"), h.Values("Api-Key"))
	for _, value := range h.Values("Authorization") {
		if scheme, key, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "bearer") || strings.EqualFold(scheme, "token") {
			keys = append(keys, strings.TrimSpace(key))
		}
	}
	return keys
}

func (b *Broker) hasToken(h http.Header) bool {
	return slices.ContainsFunc(credentials(h), func(key string) bool {
		return subtle.ConstantTimeCompare([]byte(key), []byte(b.token)) == 1
	})
}

// forwardable reports whether a header may pass the broker, in either direction.
func forwardable(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	switch name {
	case "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "content-length", "alt-svc":
		return false // These describe one connection.
	case "authorization", "x-api-key", "api-key", "www-authenticate", "cookie", "set-cookie", "set-cookie2":
		return false
	case "forwarded", "x-host", "x-original-url", "x-original-host", "x-rewrite-url", "x-method-override", "location", "max-forwards":
		return false // These send a request elsewhere.
	case "accept-encoding", "accept-charset", "range":
		return false // These would hide usage or a key from the broker.
	}
	return !strings.HasPrefix(name, "proxy-") && !strings.HasPrefix(name, "x-forwarded-") && !strings.HasPrefix(name, "x-http-")
}

// copyHeader copies the headers that are forwardable and hold no secret.
func copyHeader(dst, src http.Header, secret func(name, value string) bool) {
	for name, values := range src {
		if forwardable(name) && !slices.ContainsFunc(values, func(v string) bool { return secret(name, v) }) {
			dst[name] = values
		}
	}
}

func encoded(h http.Header) bool {
	return slices.ContainsFunc(h.Values("Content-Encoding"), func(v string) bool { return v != "" && !strings.EqualFold(v, "identity") })
}
