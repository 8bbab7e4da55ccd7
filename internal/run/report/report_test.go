package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func socketPath(t *testing.T) string {
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "s")
}

func serve(t *testing.T, heard func(string)) (socket string, last func() *Report) {
	socket = socketPath(t)
	l, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	return socket, Receive(l, heard)
}

func TestLastReportCounts(t *testing.T) {
	heard := ""
	socket, last := serve(t, func(kind string) { heard += kind + " " })
	// The longest texts, in the characters that JSON spells longest.
	long := strings.Repeat("\x01", MaxText)
	want := Report{Version: version, Kind: Blocked, Summary: long, Risks: long, Next: long}
	if err := errors.Join(Send(socket, Report{Kind: Done}), Send(socket, want), Send(socket, Report{Kind: Progress})); err != nil {
		t.Fatal(err)
	}
	if got := last(); got == nil || *got != want || heard != "done blocked progress " {
		t.Errorf("got %.60v, and heard %q", got, heard)
	}
	if err := Send(socket, want); !errors.Is(err, ErrUnreachable) {
		t.Errorf("after the end: %v", err)
	}
}

var bad = map[string]string{
	`{"version":2,"kind":"done"}`:                                                                           "version is 2",
	`{"kind":"done"}`:                                                                                       "version is 0",
	`{"version":1,"kind":"merge"}`:                                                                          "done or blocked",
	`{"version":1,"kind":"blocked","summary":" "}`:                                                          "needs a reason",
	`{"version":1,"kind":"done","changed":["a"]}`:                                                           "unknown field",
	`{"version":1,"kind":"finding"}`:                                                                        "in a report of that kind",
	`{"version":1,"kind":"approve","task":{"title":"a"}}`:                                                   "in a report of that kind",
	`{"version":1,"kind":"task","summary":"a","task":{"title":"a"}}`:                                        "and alone",
	`{"version":1,"kind":"finding","finding":{"title":"a","location":"b"}}`:                                 "--reproduce",
	`{"version":1,"kind":"task","task":{"title":" "}}`:                                                      "needs a --title",
	`{"version":1,"kind":"task","task":{"title":"a","assignee":"me"}}`:                                      "unknown field",
	`{"version":1,"kind":"task","task":{"title":"a","stage":"a,b"}}`:                                        "stage is a name",
	`{"version":1,"kind":"task","task":{"title":"a","owns":["a","b/../.."]}}`:                               "inside the workspace",
	`{"version":1,"kind":"task","task":{"title":"a","owns":"/etc"}}`:                                        "inside the workspace",
	`{"version":1,"kind":"task","task":{"title":"a","owns":[""]}}`:                                          "inside the workspace",
	`{"version":1,"kind":"task","task":{"title":"a","after":[` + strings.Repeat(`"a",`, maxList) + `"a"]}}`: "at most 50 items",
	// It is measured as it will be stored.
	`{"version":1,"kind":"task","task":{"title":"` + strings.Repeat(`\u001b`, maxTitle) + `"}}`: "at most 200 bytes",
	`done`: "not one JSON object",
	`{"version":1,"kind":"done","risks":"` + strings.Repeat("x", MaxText+1) + `"}`:  "at most 2000 bytes",
	`{"version":1,"kind":"done","risks":"` + strings.Repeat("x", maxMessage) + `"}`: "not one JSON object",
}

func TestBadReportsAreAnsweredAndDropped(t *testing.T) {
	socket, last := serve(t, func(string) { t.Error("a bad report was heard") })
	for message, want := range bad {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, message) // The answer may come before the end.
		var a answer
		if err := json.NewDecoder(conn).Decode(&a); err != nil || a.Accepted || !strings.Contains(a.Error, want) {
			t.Errorf("%.60s: got %+v, %v; want %q", message, a, err, want)
		}
		_ = conn.Close()
	}
	if got := last(); got != nil {
		t.Errorf("kept %+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"version":1,"kind":"blocked","summary":"\u0000","next":"é"}`))
	f.Add([]byte(`{"version":1,"kind":"finding","finding":{"title":"\u001b","location":"a:1","reproduce":"a\r\nb"}}`))
	f.Add([]byte(`{"version":1,"kind":"task","task":{"title":"a","owns":"src","key":"k","after":["j"]}}`))
	for message := range bad {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		r, err := decode(bytes.NewReader(message))
		if err != nil {
			return
		}
		if !IsEnding(r.Kind) && !slices.Contains([]string{Progress, Checkpoint, Finding, Task}, r.Kind) || len(r.Summary+r.Risks+r.Next) > 3*MaxText {
			t.Fatalf("accepted %+v", r)
		}
		encoded, _ := json.Marshal(r)
		again, err := decode(bytes.NewReader(encoded))
		if twice, _ := json.Marshal(again); err != nil || again.State == nil && !bytes.Equal(twice, encoded) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}
