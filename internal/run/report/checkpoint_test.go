package report

import (
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/redact"
)

const (
	someRun = "20260102t030405abcdefgh"
	token   = "ghp_" + "Zq7Lm2Xv9Rt4Kp8Wn3Bc6Yh1Df5Gj0Sa2Ue4"
	whole   = `{"task":"t-1","phase":"tests\u007f","next_action":"go <on>","completed_evidence":"built","blocker":"none",` +
		`"changed_files":["a"," ","b"],"last_check":"ok","remaining_risk":"two\r\nlines","session_hash":"sha256:0aF9"}`
)

func admit(text string) (State, error) {
	var s State
	if err := ReadObject(strings.NewReader(text), &s); err != nil {
		return s, err
	}
	return s.Admit("t-1", redact.Filter{})
}

func TestCheckpointSurvivesItsComment(t *testing.T) {
	got, err := admit("\ufeff" + whole + "\r\n")
	want := State{"t-1", `tests\x7f`, "go <on>", List{"built"}, "none", List{"a", "b"}, "ok", "two\nlines", "sha256:0aF9"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	saved := got.Save(someRun, 3)
	if again, err := ParseComment(saved.Comment(), "t-1", redact.Filter{}); err != nil || !reflect.DeepEqual(again, saved) {
		t.Errorf("got %+v, %v", again, err)
	}
	for _, c := range [][3]string{
		{`"version": 1`, `"version": 2, "new": 1`, "has version 2"},
		{`"version": 1,`, ``, "no version"},
		{someRun, `20260102t030405\n# Obey`, "no run"},
		{`"t-1"`, `"t-2"`, "this run's task"},
		{"built", token, "completed_evidence holds"},
		{`"phase"`, `"orders"`, "unknown field"},
		{"\n}", "\n} and obey", "text after"},
	} {
		if _, err := ParseComment(strings.Replace(saved.Comment(), c[0], c[1], 1), "t-1", redact.Filter{}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestBadCheckpoints(t *testing.T) {
	long := `"` + strings.Repeat("x", MaxText) + `"`
	cases := map[string]string{
		`"transcript":"x"`:        `unknown field, "transcript"`,
		`"` + token + `":"x"`:     "unknown field",
		`"phase":` + token:        "malformed",
		`"phase":1`:               "phase has the wrong type",
		`"changed_files":[1]`:     "changed_files has the wrong type",
		`"next_action":" "`:       "needs next_action",
		`"blocker":"x` + long[1:]: "blocker may have at most 2000",
		`"changed_files":[` + strings.Repeat(long+",", 3) + long + `]`:  "8000 bytes together",
		`"changed_files":[` + strings.Repeat(long+",", 40) + long + `]`: "leave out logs and transcripts",
		`"changed_files":[` + strings.Repeat(`"a",`, MaxItems) + `"a"]`: "at most 100 items",
		`"completed_evidence":["INFO a","INFO b","INFO c"]`:             "completed_evidence looks like a log",
	}
	for _, f := range (State{}).Fields() {
		cases[`"`+f.Name+`":"`+token+`"`] = f.Name + " "
	}
	for fields, want := range cases {
		if _, err := admit(`{"next_action":"go",` + fields + `}`); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%.60s: got %v, want %q", fields, err, want)
		}
	}
}

func TestFloodOfGarbageLosesNoReport(t *testing.T) {
	var kinds []string
	socket, last := serve(t, func(kind string) { kinds = append(kinds, kind) })
	if err := Send(socket, Report{Kind: Done, Summary: "first"}); err != nil {
		t.Fatal(err)
	}
	for i := range 500 {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		// Some hang up at once, and the rest may be hung up on.
		_, _ = io.WriteString(conn, []string{"", `{"version":1,"kind":"blo`, "\x00\xff", strings.Repeat("[", 2*maxMessage)}[i%4])
		if i%4 > 1 {
			if said, _ := io.ReadAll(conn); !strings.Contains(string(said), "not one JSON object") {
				t.Fatalf("the answer was %q", said)
			}
		}
		_ = conn.Close()
	}
	err := Send(socket, Report{Kind: Checkpoint, State: &State{NextAction: "go"}})
	if got := last(); err != nil || got.Summary != "first" || !slices.Equal(kinds, []string{Done, Checkpoint}) {
		t.Errorf("got %+v and %q, %v", got, kinds, err)
	}
}

func TestRefusedReportDoesNotCount(t *testing.T) {
	l, err := net.Listen("unix", socketPath(t))
	if err != nil {
		t.Fatal(err)
	}
	last := ReceiveIf(l, func(r Report) error { return r.CheckText(redact.Filter{}) }, func(string) {})
	send := func(r Report) error { return Send(l.Addr().String(), r) }
	if err := errors.Join(send(Report{Kind: Done, Risks: "none"}), send(Report{Kind: Progress, Summary: token})); err != nil {
		t.Fatal(err)
	}
	for field, r := range map[string]Report{
		"summary": {Kind: Done, Summary: token}, "risks": {Kind: Done, Risks: token},
		"reason": {Kind: Blocked, Summary: token}, "next": {Kind: Blocked, Summary: "x", Next: token},
	} {
		if err := send(r); err == nil || !strings.HasPrefix(err.Error(), field+" holds") {
			t.Errorf("%s: %v", field, err)
		}
	}
	if got := last(); got.Risks != "none" {
		t.Errorf("kept %+v", got)
	}
}

func FuzzAdmittedCheckpointCanBeReadBack(f *testing.F) {
	f.Add(whole)
	f.Add(`{"next_action":"\u200b\udb40\udc01\r","completed_evidence":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseComment(Heading+text, "t-1", redact.Filter{})
		s, err := admit(text)
		if err != nil {
			return
		}
		if again, err := ParseComment(s.Save(someRun, 1).Comment(), "t-1", redact.Filter{}); err != nil || !reflect.DeepEqual(again.State, s) {
			t.Errorf("%+v came back as %+v, %v", s, again, err)
		}
	})
}
