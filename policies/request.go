package policies

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Request is one permission beyond the default policy. It needs the operator's consent.
//
//	Kind      Value
//	read      an absolute path with its links resolved
//	program   the same, of a program outside the workspace
//	host      a network entry
//	registry  the host of a package registry whose address may have a token in its path
//	login     the host of a package registry to whose downloads the launcher adds your login
//	listen    local_servers
//	env       a variable's name
//	reveal    a hide pattern, with its leading !
//	key       a reviewer's key id, a space and their name
//	receipt-key  the same, for a key that signs receipts
//	image     a repository, @ and a digest
//	limit     a limit and its number, as in processes=9000
type Request struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

// Requests returns the env, reveal and limit requests by which p's current fields exceed the
// default policy. It leaves read requests to the caller, since whether a path needs consent depends
// on what is on disk.
func (p *Policy) Requests() []Request {
	defaults := defaultLayer()
	var requests []Request
	seen := make(map[Request]bool)
	add := func(kind, value string) {
		if r := (Request{kind, value}); !seen[r] {
			seen[r] = true
			requests = append(requests, r)
		}
	}
	for _, name := range p.Env {
		if !slices.Contains(defaults.env, name) {
			add("env", name)
		}
	}
	for _, pattern := range p.Hide {
		if strings.HasPrefix(pattern, "!") && !slices.Contains(defaults.hide, pattern) {
			add("reveal", pattern)
		}
	}
	if p.Limits.Processes > defaults.limits.Processes {
		add("limit", fmt.Sprint("processes=", p.Limits.Processes))
	}
	if p.Limits.LogBytes > defaults.limits.LogBytes {
		add("limit", fmt.Sprint("log_bytes=", p.Limits.LogBytes))
	}
	return requests
}

// valid reports whether r can be stored and compared without changing its
// meaning. JSON would alter bytes that are not UTF-8.
func (r Request) valid() bool {
	if r.Kind == "" || r.Value == "" || !utf8.ValidString(r.Kind+r.Value) {
		return false
	}
	switch r.Kind {
	case "read", "program":
		return filepath.IsAbs(r.Value) && !slices.Contains(strings.Split(r.Value, "/"), "..")
	case "limit":
		_, n := r.limit()
		return n > 0
	}
	return true
}

// limit parses the NAME=NUMBER of a limit request. n is 0 if the number is malformed.
func (r Request) limit() (name string, n int64) {
	name, number, _ := strings.Cut(r.Value, "=")
	n, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return name, 0
	}
	return name, n
}

// grants indexes the requests that the operator has granted, for fast look-up. Every request in it
// must be valid.
type grants struct {
	exact map[Request]bool
	// highest holds the highest number granted for each limit.
	highest map[string]int64
}

func newGrants(list []Request) grants {
	g := grants{map[Request]bool{}, map[string]int64{}}
	for _, r := range list {
		g.add(r)
	}
	return g
}

func (g grants) add(r Request) {
	switch r.Kind {
	case "read":
		r.Value = filepath.Clean(r.Value)
	case "limit":
		name, n := r.limit()
		g.highest[name] = max(g.highest[name], n)
	}
	g.exact[r] = true
}

// covers reports whether a request has been granted. A granted path covers the paths beneath it,
// and a granted limit covers lower ones.
func (g grants) covers(asked Request) bool {
	if !asked.valid() {
		return false
	}
	switch asked.Kind {
	case "program":
		return g.exact[asked] || g.covers(Request{"read", asked.Value})
	case "read":
		asked.Value = filepath.Clean(asked.Value)
		for !g.exact[asked] && asked.Value != "/" {
			asked.Value = filepath.Dir(asked.Value)
		}
	case "limit":
		name, n := asked.limit()
		return n <= g.highest[name]
	}
	return g.exact[asked]
}
