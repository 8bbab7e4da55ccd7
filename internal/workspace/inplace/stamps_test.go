package inplace

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/testkit/treetest"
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

func TestUnsealedLedgersOfEarlierVersionsRecover(t *testing.T) {
	for _, v := range []int{version, packedVersion} {
		r := begin(t, roomy, "echo old > w/a; echo same > w/b")
		before, l, dir := tree(t, r.root), r.ledger, backupDir(r.dir)
		r.Close()
		l.fill()
		l.describe(r.index)
		l.Version, l.Store = v, ""
		a, b := l.Before["w/a"].Sum, l.Before["w/b"].Sum
		copies := treetest.Tree{a: "old\n", b: "same\n"}
		if v == packedVersion {
			copies, l.Packed = treetest.Tree{packName: "same\nold\n"}, map[string]span{a: {5, 4}, b: {0, 5}}
		}
		copies.Write(t, dir)
		check(t, errors.Join(l.save(dir), os.Remove(filepath.Join(dir, indexName)), os.RemoveAll(run.CopiesIn(r.state))))
		r.sh("echo newer > w/a; echo made > w/c")
		_, err := Recover(r.dir, time.Now().Add(time.Minute), func() error { return nil })
		check(t, err)
		equal(t, r.restore(), "[]")
		equal(t, tree(t, r.root), before)
		treetest.WantNames(t, dir, a, ledgerName)
	}
}

func FuzzDecodeStamps(f *testing.F) {
	f.Add([]byte("\x00\x02\x00\x00\x00\x00\x00a\x02\x02\x00\x00\x00\x00\x00b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if all, _ := decodeStamps(data); all[""].exists() {
			t.Error("an entry has no path")
		}
	})
}
