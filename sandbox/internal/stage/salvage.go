package stage

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/sandbox/internal/wire"
)

// A ledger lies in the private folder for as long as that may hold work that is
// nowhere else, so that another process can publish it.
type ledger struct {
	Version int           `json:"version"`
	Covers  []storedCover `json:"covers"`
}

type storedCover struct {
	// Parent is the folder to which the grants are published.
	Parent, Dir wire.Raw
	Aside       wire.Raw `json:",omitempty"`
	Known       []storedName
	Grants      []storedGrant
}

type storedName struct {
	Name  wire.Raw
	Leads bool
}

type storedGrant struct {
	Rel              wire.Raw
	Before, Original fsutil.Stamp
	Empty            bool
}

const (
	ledgerName    = "staged.json"
	ledgerVersion = 1
)

func ledgerFile(private string) state.File[ledger] {
	path := filepath.Join(private, ledgerName)
	return state.File[ledger]{Path: path, TempPath: path + ".new", Version: ledgerVersion}
}

// writeLedger stores the covers that have granted files. It writes nothing if there are none.
func (a *Area) writeLedger() error {
	l := ledger{Version: ledgerVersion}
	for _, c := range a.covers {
		stored := storedCover{Parent: wire.Raw(c.origin), Dir: wire.Raw(c.dir), Aside: wire.Raw(c.aside)}
		for name, leads := range c.known {
			stored.Known = append(stored.Known, storedName{wire.Raw(name), leads})
		}
		for _, g := range c.grants {
			stored.Grants = append(stored.Grants, storedGrant{wire.Raw(g.rel), g.before, g.original, g.empty})
		}
		if len(c.grants) > 0 {
			l.Covers = append(l.Covers, stored)
		}
	}
	if len(l.Covers) == 0 {
		return nil
	}
	return ledgerFile(a.private).Create(l)
}

// dropLedger must come before the covers are removed, or Salvage would take a
// missing file for one that the worker deleted.
func dropLedger(private string) error { return os.RemoveAll(filepath.Join(private, ledgerName)) }

// Salvage publishes what an Area that was never settled holds. It may be
// repeated, and overwrites no version of a file that the worker did not see.
func Salvage(private string) error {
	l, err := ledgerFile(private).Load()
	switch state.ProblemOf(err) {
	case state.Absent:
		return nil
	case state.Unreadable:
		return err
	case state.Newer, state.Damaged:
		return fmt.Errorf("%s is damaged, or newer than version %d", ledgerName, ledgerVersion)
	}
	for _, stored := range l.Covers {
		parent := string(stored.Parent)
		c := cover{parent: parent, origin: parent, dir: string(stored.Dir), aside: cmp.Or(string(stored.Aside), DefaultAside(private)), known: map[string]bool{}}
		for _, known := range stored.Known {
			c.known[string(known.Name)] = known.Leads
		}
		for _, g := range stored.Grants {
			c.grants = append(c.grants, grant{rel: string(g.Rel), before: g.Before, original: g.Original, empty: g.Empty})
		}
		_, settleErr := c.settle()
		err = errors.Join(err, settleErr)
	}
	if err != nil {
		return err
	}
	return dropLedger(private)
}

// DefaultAside returns the folder for what is set aside, if the caller names none.
func DefaultAside(private string) string { return private + ".set-aside" }
