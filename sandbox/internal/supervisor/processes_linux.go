package supervisor

import (
	"bytes"
	"os"
	"strconv"
)

// processes lets the supervisor be tested for real on Linux.
func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	var live []process
	for _, entry := range entries {
		pid, notPid := strconv.Atoi(entry.Name())
		if notPid != nil {
			continue
		}
		// After the name in parentheses come the state, the parent and the group.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 2 && fields[0][0] != 'Z' {
			group, _ := strconv.Atoi(string(fields[2]))
			live = append(live, process{pid, group})
		}
	}
	return live, err
}
