package run

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run/ledger"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// timeOf returns the time that journalOf gives to a line, counted from 1.
func timeOf(line int) time.Time { return time.Unix(int64(line), 0).UTC() }

// journalOf returns the text of a journal with these events.
func journalOf(tb testing.TB, steps ...Step) string {
	var text strings.Builder
	for at, step := range steps {
		name, data := step.encode()
		e := Event{Version: Version, Time: timeOf(at + 1), Name: name}
		if data != nil {
			var err error
			e.Data, err = json.Marshal(data)
			check(tb, err)
		}
		check(tb, json.NewEncoder(&text).Encode(e))
	}
	return text.String()
}

func fold(t *testing.T, journal string) State {
	t.Helper()
	var r Record
	check(t, r.parse(strings.NewReader(journal), false))
	return r.State()
}

// damagedLine returns the line that s.Damage names, or 0.
func damagedLine(t *testing.T, s State) int {
	t.Helper()
	f, _ := errors.AsType[finding.Finding](s.Damage)
	if s.Damage != nil && f.Code != finding.RecordUnreadable {
		t.Fatalf("the damage is %v", s.Damage)
	}
	return f.Line
}

// filled returns a value whose JSON sets these fields.
func filled[T any](fields string) (value T) {
	if err := json.Unmarshal([]byte(fields), &value); err != nil || reflect.ValueOf(value).IsZero() {
		panic("these fields set nothing: " + fields)
	}
	return value
}

type foldCase struct {
	steps []Step
	want  State
}

func foldCases() map[string]foldCase {
	failures := []CheckFailure{{Check{Command: "make a", Status: 1}, "no a"}, {Check{Command: "make b", Status: 2}, "no b"}}
	type steps = []Step
	plan, claim, scope := Plan{Attempts: 3}, Claim{Task: "t-1", Attempt: 2}, SweepScope{Root: PathList("/w")}
	first, second := Work{Changed: []string{"a"}}, Work{Changed: []string{"a", "b"}, Commit: &Commit{ID: "c1"}}
	proof, waited := filled[sandbox.Proof](`{"verdict":"blocked"}`), filled[wait.Record](`{"cleanup":"launcher"}`)
	allowed, denied := filled[proxy.Decision](`{"host":"a.test"}`), filled[proxy.Decision](`{"host":"b.test"}`)
	spent, checks := filled[ledger.Entry](`{"run":"r1"}`), []Check{{Command: "true", Passed: true}}
	defect, proposal := report.Entry{Finding: &report.Defect{Title: "a"}}, report.Entry{Task: &report.Proposal{Title: "b"}}
	saved, newer := report.Saved{Run: "r1", Number: 1}, report.Saved{Run: "r1", Number: 2}
	outcome, found := Outcome{Status: "closed", Comment: "evidence"}, []finding.Finding{{Code: "a"}, {Code: "b"}}
	ending := Ending{Result: Result{State: Done, Reason: "all: well"}, Headline: "all: well"}
	recovery := RecoveryEnding{Recovery: Recovery{Status: "blocked"}, Headline: "it died"}
	compared, move := Comparison{EntryPoints: []string{"Makefile"}}, BranchMove{Series: "t-1", From: "c1", To: "c2"}
	return map[string]foldCase{
		"no event":  {nil, State{}},
		"started":   {steps{Started.With(storedOrigin{})}, State{Started: true}},
		"viewing":   {steps{Viewing}, State{Viewing: true}},
		"planned":   {steps{Planned.With(Plan{Attempts: 1}), Planned.With(plan)}, State{Plan: &plan}},
		"confined":  {steps{Confined.With("profile")}, State{Profile: "profile"}},
		"proved":    {steps{Proved.With(proof)}, State{Proof: proof}},
		"pulled":    {steps{Pulled}, State{Pulled: true}},
		"claimed":   {steps{Claiming.With(claim), Claimed}, State{Claim: &claim}},
		"unclaimed": {steps{Claiming.With(claim), Unclaimed}, State{Claim: &claim, Unclaimed: true}},
		"spent":     {steps{Spent.With(spent)}, State{Spent: &spent}},
		"working":   {steps{Working.With(scope)}, State{Scope: &scope, SweepPending: true}},
		"tagged":    {steps{Tagged.With("tag")}, State{DenialTag: "tag"}},
		"network":   {steps{Network.With(allowed), Network.With(denied)}, State{Network: []proxy.Decision{allowed, denied}}},
		"denied":    {steps{WasDenied.With(Denied{Target: "a"})}, State{Denied: []Denied{{Target: "a"}}}},
		"waited":    {steps{Waited.With(waited)}, State{Wait: waited}},
		"compared":  {steps{Compared.With(compared)}, State{Comparison: compared}},
		"moving":    {steps{Moving.With(move)}, State{Move: &move}},
		"checked":   {steps{Checked.With(checks)}, State{Checks: checks}},
		"failed":    {steps{CheckOutput.With(failures[0]), CheckOutput.With(failures[1])}, State{FailedChecks: failures}},
		"finishing": {steps{Finishing.With(outcome)}, State{Outcome: &outcome, TaskStatus: "closed"}},
		"ended":     {steps{Ended.With(ending)}, State{Ended: &ending, EndTime: timeOf(1)}},
		"salvaged":  {steps{Salvaged}, State{Salvaged: true}},
		"found":     {steps{Found.With(found[:1]), Found.With(found[1:])}, State{Found: found}},

		"reported, without an empty entry": {
			steps{Reported.With(defect), Reported.With(report.Entry{}), Reported.With(proposal)},
			State{Reported: []report.Entry{defect, proposal}},
		},
		"a stored checkpoint": {steps{Checkpoint.With(saved), CheckpointStored.With(CheckpointID{"r1", 1})}, State{}},
		"only an older checkpoint is stored": {
			steps{Checkpoint.With(saved), Checkpoint.With(newer), CheckpointStored.With(CheckpointID{"r1", 1})},
			State{UnstoredCheckpoint: &newer},
		},
		"another run's checkpoint is stored": {
			steps{Checkpoint.With(saved), CheckpointStored.With(CheckpointID{"r0", 1})}, State{UnstoredCheckpoint: &saved},
		},
		"worked": {steps{Working.With(scope), Worked.With(WorkerEnd{Work: first})}, State{Scope: &scope, Work: first, Collected: true}},
		"worked, with an incomplete sweep": {
			steps{Worked.With(WorkerEnd{Work: first, Unswept: true})}, State{Work: first, SweepPending: true},
		},
		"swept": {steps{Working.With(scope), Swept.With(first)}, State{Scope: &scope, Work: first, Uncommitted: true}},
		"kept":  {steps{Swept.With(first), Kept.With(second)}, State{Work: first, Kept: &second}},
		"moved to the commit with the receipt": {
			steps{Worked.With(WorkerEnd{Work: second}), Moving.With(move), Moved},
			State{Work: Work{Changed: second.Changed, Commit: &Commit{ID: "c2"}}, Collected: true},
		},
		"not moved": {steps{Worked.With(WorkerEnd{Work: second}), Moving.With(move), Unmoved}, State{Work: second, Collected: true}},
		"swept again after it was kept": {
			steps{Swept.With(first), Kept.With(first), Swept.With(second)}, State{Work: second, Uncommitted: true},
		},
		"recovered with another status than the launcher's": {
			steps{Finishing.With(outcome), Ended.With(ending), Recovered.With(recovery)},
			State{Outcome: &outcome, Ended: &ending, Recovered: &recovery, TaskStatus: "blocked", EndTime: timeOf(3)},
		},
		"events that change nothing": {
			steps{Queued.With(Queue{}), Uncopied.With(Omissions{}), Stopping, Torn.With(tornLine{}), Kind[int]("from a later release").With(1)},
			State{},
		},
	}
}

func TestEachEventsEffect(t *testing.T) {
	covered := map[string]bool{"Damage": true} // See the next two tests.
	for name, c := range foldCases() {
		if got := fold(t, journalOf(t, c.steps...)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
		for field, value := range reflect.ValueOf(c.want).Fields() {
			covered[field.Name] = covered[field.Name] || !value.IsZero()
		}
	}
	for field, isSet := range covered {
		if !isSet {
			t.Errorf("no case sets State.%s", field)
		}
	}
}

func TestAnUndecodableEventIsDamageAndChangesNothing(t *testing.T) {
	for _, name := range []string{
		string(Planned), string(Confined), string(Proved), string(Tagged), string(Claiming), string(Working), string(Worked),
		string(Swept), string(Kept), string(Network), string(WasDenied), string(Waited), string(Reported), string(Checkpoint), string(CheckpointStored),
		string(Checked), string(CheckOutput), string(Spent), string(Finishing), string(Found), string(Ended), string(Recovered),
	} {
		// No event's data is a number, and each of these events must have data.
		for _, bad := range []Step{Kind[int](name).With(7), Mark(name)} {
			got := fold(t, journalOf(t, Pulled, bad, Viewing))
			line := damagedLine(t, got)
			got.Damage = nil
			if line != 2 || !reflect.DeepEqual(got, State{Pulled: true, Viewing: true}) {
				t.Errorf("%+v: damage on line %d, and %+v", bad, line, got)
			}
		}
	}
}

func TestDamageNamesTheFirstBadLine(t *testing.T) {
	const garbage = "\x00\n"
	good, undecodable := journalOf(t, Pulled), journalOf(t, Mark(Planned))
	for name, c := range map[string]struct {
		journal string
		line    int
	}{
		"a whole journal":     {good + good, 0},
		"a torn end":          {good + garbage, 0},
		"garbage comes first": {good + garbage + undecodable, 2},
		"garbage comes later": {undecodable + garbage + good, 1},
	} {
		if got := damagedLine(t, fold(t, c.journal)); got != c.line {
			t.Errorf("%s: got line %d, want %d", name, got, c.line)
		}
	}
}

// Before headlines were stored, these events held a bare Result and a bare Recovery.
func TestAnOldJournalsHeadlineLeavesOutQuotedText(t *testing.T) {
	for reason, want := range map[string]string{
		"the worker reports: no key: none at all": "the worker reports",
		"the worker exited with status 7":         "the worker exited with status 7",
		"":                                        "",
	} {
		if got := fold(t, journalOf(t, Kind[Result](Ended).With(Result{Reason: reason}))).Ended; got.Headline != want || got.Reason != reason {
			t.Errorf("ended with %q: got %+v", reason, got)
		}
	}
	for reason, want := range map[string]string{
		"task t-1 is blocked: it could not be closed: bd said: no": "task t-1 is blocked: it could not be closed",
		"task t-1 is blocked: its launcher died":                   "task t-1 is blocked: its launcher died",
		"it held no task":                                          "it held no task",
	} {
		got := fold(t, journalOf(t, Kind[Recovery](Recovered).With(Recovery{Reason: reason}))).Recovered
		if got.Headline != want || got.Reason != reason {
			t.Errorf("recovered with %q: got %+v", reason, got)
		}
	}
}

func TestLastWorkPrefersTheFullestAccount(t *testing.T) {
	var steps []Step
	for _, next := range []struct {
		file string
		step func(changed []string) Step
	}{
		{"worked", func(c []string) Step { return Worked.With(WorkerEnd{Work: Work{Changed: c}}) }},
		{"ended", func(c []string) Step { return Ended.With(Ending{Result: Result{Changed: c}}) }},
		{"kept", func(c []string) Step { return Kept.With(Work{Changed: c}) }},
		{"recovered", func(c []string) Step { return Recovered.With(RecoveryEnding{Recovery: Recovery{Changed: c}}) }},
	} {
		steps = append(steps, next.step([]string{next.file}))
		if got := fold(t, journalOf(t, steps...)).LastWork().Changed; len(got) != 1 || got[0] != next.file {
			t.Errorf("after %s: got %q", next.file, got)
		}
	}
}

func TestOnlyARunThatEndedRefusedIsRefused(t *testing.T) {
	for _, end := range []EndState{Refused, Failed} {
		if got := fold(t, journalOf(t, Ended.With(Ending{Result: Result{State: end}}))).Refused(); got != (end == Refused) {
			t.Errorf("%s: got %v", end, got)
		}
	}
	if (State{}).Refused() {
		t.Error("a run that has not ended is refused")
	}
}

// FuzzState checks that no journal panics the fold, that damage is never lost, and that an unknown event changes nothing.
func FuzzState(f *testing.F) {
	for _, c := range foldCases() {
		f.Add(journalOf(f, c.steps...))
	}
	f.Add("\x00\n" + journalOf(f, Mark(Ended), Kind[*int](Recovered).With(nil)))
	unknown := journalOf(f, Mark("from a later release"))
	f.Fuzz(func(t *testing.T, journal string) {
		var r Record
		if r.parse(strings.NewReader(journal), false) != nil {
			return // It is from a later release.
		}
		s := r.State()
		_, _ = s.LastWork(), s.Refused()
		line := damagedLine(t, s)
		if len(r.Damaged) > 0 && (line == 0 || line > r.Damaged[0]) || line > strings.Count(journal, "\n") {
			t.Errorf("lines %v are damaged, and the state names line %d", r.Damaged, line)
		}
		if s.Uncommitted && s.Kept != nil {
			t.Errorf("the work is both kept and uncommitted: %+v", s)
		}
		if longer := fold(t, journal[:r.validBytes]+unknown); !reflect.DeepEqual(longer, s) {
			t.Errorf("an unknown event turned %+v into %+v", s, longer)
		}
	})
}
