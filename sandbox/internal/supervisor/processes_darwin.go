package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB in sys/proc.h.
const zombie = 5

// adoptOrphans does nothing on macOS, where launchd adopts every orphan.
func adoptOrphans() error { return nil }

func processes() ([]process, error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	var live []process
	for i := range table {
		if p := &table[i]; p.Proc.P_stat != zombie {
			live = append(live, process{pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid)})
		}
	}
	return live, err
}
