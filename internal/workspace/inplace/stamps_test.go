package inplace

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

func TestStampsComeBackAsTheyWere(t *testing.T) {
	r := begin(t, roomy, `mkdir w/a w/ab; echo 1 > w/a/b; : > w/a/bc; ln -s a w/l; touch -t 196001010000 w/ab/old; chmod 4700 w/a/b; : > "w/a
b"`)
	s := r.snapshot()
	if got, ok := decodeStamps(encodeStamps(s)); !ok || len(got) != 8 || !maps.Equal(got, states(s)) {
		t.Errorf("got %v, want %v", got, states(s))
	}
}

// Without its stamps, every file would pass for one that the run made.
func TestALedgerWithDamagedStampsIsRefused(t *testing.T) {
	for _, damage := range []func([]byte) []byte{
		func(data []byte) []byte { return data[:len(data)-1] },
		func(data []byte) []byte { return make([]byte, len(data)) },
	} {
		r := begin(t, roomy, "echo old > w/a")
		r.Close()
		r.ledger.Stamps = damage(r.ledger.Stamps)
		check(t, r.ledger.save(backupDir(r.dir)))
		if _, err := Recover(r.dir, time.Time{}, func() error { return nil }); !finding.Has(err, "record-unreadable") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnUnsealedLedgerOfTheFirstVersionRecovers(t *testing.T) {
	r := begin(t, roomy, "echo old > w/a; echo same > w/b")
	before := tree(t, r.root)
	r.Close()
	// It has every stamp in Before, and a file for each copy.
	r.ledger.fill()
	check(t, r.ledger.unpack(backupDir(r.dir), map[string]bool{r.ledger.Before["w/a"].Sum: true, r.ledger.Before["w/b"].Sum: true}))
	check(t, os.Remove(filepath.Join(backupDir(r.dir), packName)))
	check(t, r.ledger.save(backupDir(r.dir)))
	equal(t, r.ledger.Version, "1")
	r.sh("echo newer > w/a; echo made > w/c")
	_, err := Recover(r.dir, time.Now().Add(time.Minute), func() error { return nil })
	check(t, err)
	equal(t, r.restore(), "[]")
	equal(t, tree(t, r.root), before)
}

func FuzzDecodeStamps(f *testing.F) {
	f.Add([]byte("\x00\x02\x00\x00\x00\x00\x00a\x02\x02\x00\x00\x00\x00\x00b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if all, _ := decodeStamps(data); all[""].exists() {
			t.Error("an entry has no path")
		}
	})
}
