package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentflow/internal/base/shell"
)

// A Kind is what a predicate tests.
type Kind string

// The kinds.
const (
	Output  Kind = "output"
	File    Kind = "file"
	Changed Kind = "changed"
	Command Kind = "command"
	HTTP    Kind = "http"
	TCP     Kind = "tcp"
	Exit    Kind = "exit"
	Report  Kind = "report"
)

// Spellings lists the forms of a predicate, for help and messages.
const Spellings = "output:REGEX, file:PATH, changed:PATH, command:SCRIPT, http://HOST:PORT/PATH, tcp:PORT, exit:STATUS or report"

const maxValue = 4096

func kinds() map[string]Kind {
	return map[string]Kind{
		"output": Output, "log": Output, "regex": Output, "match": Output,
		"file": File, "exists": File, "file-exists": File,
		"changed": Changed, "changes": Changed, "file-changed": Changed, "file-changes": Changed,
		"command": Command, "cmd": Command, "run": Command, "exec": Command,
		"http": HTTP, "url": HTTP, "tcp": TCP, "port": TCP,
		"exit": Exit, "exit-code": Exit, "status": Exit, "report": Report,
	}
}

// Names returns the name and the aliases of every kind, sorted.
func Names() []string { return slices.Sorted(maps.Keys(kinds())) }

// A Predicate is one condition. Only Parse and New make valid ones.
type Predicate struct {
	Kind Kind
	// Value is in its full form: HOST:PORT for TCP, and a URL for HTTP.
	Value string
}

// String returns p as text that Parse accepts.
func (p Predicate) String() string {
	switch {
	case p.Value == "":
		return string(p.Kind)
	case p.Kind == HTTP:
		return p.Value
	}
	return string(p.Kind) + ":" + p.Value
}

// Parse reads KIND, KIND:VALUE, KIND=VALUE or a URL.
func Parse(text string) (Predicate, error) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	name, value := text, ""
	if i := strings.IndexAny(text, ":="); i >= 0 {
		name, value = text[:i], strings.TrimLeft(text[i+1:], " ")
	}
	name = strings.ToLower(strings.TrimSpace(name))
	switch {
	case (name == "http" || name == "https") && strings.HasPrefix(value, "//"):
		return New("http", name+":"+value)
	case text == "report progress":
		return New("report", "")
	case name == "output" && value == "" && strings.ContainsAny(text, ":="):
		// An unset shell variable must not turn a pattern into any output.
		return Predicate{}, errors.New("the pattern is missing")
	}
	return New(name, value)
}

// New makes a predicate from a kind's name and a value.
func New(name, value string) (p Predicate, err error) {
	if len(value) > maxValue || strings.Contains(value, "\x00") {
		return p, fmt.Errorf("a predicate has at most %d bytes, and no NUL", maxValue)
	}
	p = Predicate{kinds()[strings.ReplaceAll(strings.ToLower(name), "_", "-")], strings.TrimSpace(value)}
	switch p.Kind {
	case Output:
		p.Value, err = parsePattern(value)
	case File, Changed, Command:
		switch {
		case p.Value == "":
			err = fmt.Errorf("%s needs a value", p.Kind)
		case p.Kind == Command:
			err = shell.Validate(p.Value)
		case strings.ContainsAny(p.Value, "*?\n"):
			err = fmt.Errorf("%s takes one literal path", p.Kind)
		}
	case HTTP:
		p.Value, err = parseURL(p.Value)
	case TCP:
		p.Value, err = parseAddress(strings.TrimPrefix(strings.TrimPrefix(p.Value, "tcp:"), "//"))
	case Exit:
		p.Value, err = parseStatuses(p.Value)
	case Report:
		if p.Value != "" && p.Value != "progress" {
			err = errors.New("report stands for `agentflow report progress`, and takes no other value")
		}
		p.Value = ""
	default:
		err = fmt.Errorf("%.60q is no kind of predicate", name)
	}
	return p, err
}

func parsePattern(text string) (string, error) {
	// A YAML block scalar ends in a line break.
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return "", nil
	}
	re, err := regexp.Compile(text)
	switch {
	case err != nil:
		return "", err
	case strings.ContainsAny(text, "\r\n"):
		return "", errors.New("a pattern is matched against one line at a time")
	case re.MatchString(""):
		return "", errors.New("the pattern also matches an empty line, so it tells nothing")
	case text[0] == ' ':
		return "[ ]" + text[1:], nil
	}
	return text, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0 && text[0] != '0'
}

func parseAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || !isPort(port) || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' }) {
		return "", errors.New("tcp takes PORT or HOST:PORT, with a port from 1 to 65535")
	}
	return net.JoinHostPort(cmp.Or(host, "localhost"), port), nil
}

func parseURL(text string) (string, error) {
	if first, _, _ := strings.Cut(strings.TrimPrefix(text, ":"), "/"); first != "" && strings.Trim(first, "0123456789") == "" {
		text = "localhost:" + strings.TrimPrefix(text, ":")
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", u.Port() != "" && !isPort(u.Port()):
		return "", errors.New("http takes a URL, such as http://localhost:8080/health")
	case u.User != nil:
		return "", errors.New("the URL holds a login, which the record would keep")
	}
	return u.Scheme + text[len(u.Scheme):], nil
}

func parseStatuses(text string) (string, error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	for i, word := range words {
		status, err := strconv.ParseUint(word, 10, 8)
		if err == nil {
			words[i] = strconv.FormatUint(status, 10)
		} else if word != "nonzero" {
			return "", errors.New("exit takes statuses from 0 to 255, or nonzero")
		}
	}
	return strings.Join(words, ","), nil
}

// Covers reports whether p is an exit predicate that holds for this status.
func (p Predicate) Covers(status int) bool {
	words := strings.Split(p.Value, ",")
	return p.Kind == Exit && (p.Value == "" || slices.Contains(words, strconv.Itoa(status)) || status != 0 && slices.Contains(words, "nonzero"))
}

// Address returns where an HTTP or TCP predicate connects.
func (p Predicate) Address() (host, port string) {
	if u, err := url.Parse(p.Value); p.Kind == HTTP && err == nil {
		return u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	host, port, _ = net.SplitHostPort(p.Value)
	return host, port
}
