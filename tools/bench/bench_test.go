package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	clientMain()
	testenv.Main(m)
}

func testRig(t *testing.T) rig {
	t.Helper()
	// srt makes sockets here, and the path of t.TempDir is too long for one.
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	r, err := newRig(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func shell(name, script string) contender {
	return contender{name, []string{"sh", "-c", script}}
}

func TestEachRoundRunsEveryoneInShuffledOrder(t *testing.T) {
	const rounds = 10
	r := testRig(t)
	results, err := r.measure(t.Context(), []contender{shell("a", "printf a >>order"), shell("b", "printf b >>order")}, rounds)
	if err != nil || len(results[0].times) != rounds || len(results[1].times) != rounds {
		t.Fatalf("got %v, %v", results, err)
	}
	order, err := os.ReadFile(filepath.Join(r.workspace, "order"))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]int{}
	for i := 0; i+2 <= len(order); i += 2 {
		seen[string(order[i:i+2])]++
	}
	if seen["ab"] == 0 || seen["ba"] == 0 || seen["ab"]+seen["ba"] != warmUps+rounds {
		t.Errorf("the order was %s", order)
	}
}

func TestAFailureEndsTheBenchmark(t *testing.T) {
	for want, c := range map[string]contender{
		"peer: exit status 125\nrefused": shell("peer", "echo refused >&2; exit 125"),
		"not found":                      {"peer", []string{"no-such-peer"}},
	} {
		_, err := testRig(t).measure(t.Context(), []contender{shell("sound", "true"), c}, 1)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTable(t *testing.T) {
	const ms = time.Millisecond
	got := table([]result{{"a", []time.Duration{12 * ms, 4 * ms, 16 * ms, 8 * ms}}, {"b", []time.Duration{2 * ms}}})
	if want := "| a | 4.0 | 10.0 | 7.0–13.0 | 16.0 | 2.00 | 5.00 |\n"; !strings.Contains(got, want) {
		t.Errorf("no %q in\n%s", want, got)
	}
}
