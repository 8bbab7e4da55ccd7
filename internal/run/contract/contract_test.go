package contract

import (
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var spellings = map[string][]string{
	"output:a: b=c":           {"output: a: b=c", "Output=a: b=c", "log:a: b=c\r\n"},
	"output":                  {" output "},
	"file:out/a":              {"exists:out/a", "file_exists=out/a "},
	"changed:a":               {"file-changed:a"},
	"command:test -e a":       {"cmd=test -e a"},
	"http://localhost:80/up":  {"http:80/up", "http::80/up", "url:http://localhost:80/up", "http:localhost:80/up", "HTTP://localhost:80/up"},
	"https://example.test/?a": {"http: https://example.test/?a"},
	"tcp:localhost:80":        {"tcp:80", "port=80", "tcp::80", "tcp://localhost:80"},
	"tcp:[::1]:80":            nil,
	"exit:0,3":                {"exit-code:0, 03"},
	"report":                  {"report:progress", "report progress"},
}

func TestSpellings(t *testing.T) {
	for want, others := range spellings {
		for _, text := range append(others, want) {
			if p, err := Parse(text); err != nil || p.String() != want {
				t.Errorf("%q: got %q, %v; want %q", text, p, err, want)
			}
		}
	}
}

func TestRefusedTerms(t *testing.T) {
	one := func(text string) []string { return []string{text} }
	for says, terms := range map[string]Terms{
		"no kind":                 {Success: one("READY")},
		"missing closing":         {Success: one("output:(")},
		"pattern is missing":      {Progress: one("output:")},
		"needs a pattern":         {Failure: one("output")},
		"empty line":              {Success: one("output:ok|")},
		"one line at a time":      {Success: one("output:a\nb")},
		"literal path":            {Success: one("file:*.log")},
		"needs a value":           {Success: one("command:")},
		"65535":                   {Success: one("tcp:70000")},
		"takes a URL":             {Success: one("url:ftp://localhost")},
		"holds a login":           {Success: one("http://a:made-up@localhost")},
		"0 to 255":                {Failure: one("exit:256")},
		"cannot be progress":      {Progress: one("exit:0")},
		"cannot be success":       {Success: one("report")},
		"4096 bytes":              {Success: one("output:" + strings.Repeat("a", maxValue+1))},
		"more than 16":            {Failure: slices.Repeat(one("file:a"), 17)},
		"can never end":           {Failure: one("exit:0")},
		"never end in":            {Success: one("exit:1,2"), Failure: one("exit:nonzero")},
		"wait can never":          {Success: one("port:80"), Failure: one("tcp:localhost:80")},
		"above zero":              {Interval: -1},
		"the cleanup owner is on": {Cleanup: "a\nb"},
	} {
		if _, found := terms.Contract(true); len(found) != 1 || !strings.Contains(found[0].Problem, says) {
			t.Errorf("want %q, got %v", says, found)
		}
	}
}

func TestOnlyWhatCanProgressCanBeSilent(t *testing.T) {
	terms := Terms{Success: []string{"file:a"}}
	bare, bareFound := terms.Contract(false)
	command, found := terms.Contract(true)
	if bare.Silence != 0 || bare.Deadline != Deadline || command.Silence != Silence || len(bareFound)+len(found) > 0 {
		t.Errorf("got %+v, %v and %+v, %v", bare, bareFound, command, found)
	}
}

func FuzzParse(f *testing.F) {
	for text, others := range spellings {
		for _, text := range append(others, text) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse(text); err == nil && len(p.Value) <= maxValue {
			if again, err := Parse(p.String()); err != nil || again != p {
				t.Fatalf("%q came back as %q, %v", p, again, err)
			}
		}
	})
}
