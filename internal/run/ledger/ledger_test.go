package ledger

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAppendsAtOnce(t *testing.T) {
	dir := t.TempDir()
	var launches sync.WaitGroup
	for n := range 200 {
		launches.Go(func() {
			if err := Append(dir, Entry{Run: fmt.Sprint(n), Workspace: strings.Repeat("w", 50*n)}); err != nil {
				t.Error(err)
			}
		})
	}
	launches.Wait()
	if entries, passed, err := Read(dir); len(entries) != 200 || passed != nil || err != nil {
		t.Errorf("got %d entries, %v, %v", len(entries), passed, err)
	}
	if info, err := os.Stat(path(dir)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestWhatIsPassedOverSpoilsNothingElse(t *testing.T) {
	const first = `{"version":1,"run":"a","class":"old"}`
	for text, want := range map[string]string{
		"\ufeff" + first + "\r\n":                           "a:old b:new",
		first + "\n" + `{"version":1,"run":"b"}`:            "a:old b:new",
		first + "\n" + first[:20]:                           "a:old b:new usage-torn:2",
		strings.Repeat(" ", 2*maxLine) + first:              "b:new usage-torn:1",
		`{"version":1,"run":"a","tokens":{"input":-1}}`:     "b:new usage-torn:1",
		`{"version":2,"run":"a","seconds":"another shape"}`: "b:new usage-newer:0",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(path(dir), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Append(dir, Entry{Run: "b", Class: "new"}); err != nil {
			t.Fatal(err)
		}
		entries, passed, err := Read(dir)
		var got []string
		for _, e := range entries {
			got = append(got, e.Run+":"+e.Class)
		}
		for _, f := range passed {
			got = append(got, fmt.Sprint(f.Code, ":", f.Line))
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%.60q: got %q, %v, want %q", text, got, err, want)
		}
	}
}
