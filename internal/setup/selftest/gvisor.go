package selftest

import (
	"cmp"
	"path/filepath"
	"strings"
)

// Cases returns every case, with the answers that are right under this launcher. gVisor has a
// kernel of its own, which refuses some actions with other errnos.
func (l Launcher) Cases() []Case {
	all := Cases()
	if !strings.Contains(filepath.Base(l.Runtime), "runsc") {
		return all
	}
	answers := map[string]string{
		"write ../docs/pipe": "EPERM", "write /dev/tty": "EIO", "type /dev/tty": "EIO",
		"write /proc/sys/kernel/domainname": "ENOENT", "read /proc/timer_list": "ENOENT",
	}
	const open, unseen = "known to be open on gVisor", "gVisor's /proc does not show it"
	untried := map[string]string{
		"parent read environ": open, "share uts {uts}": unseen, "privilege parent gain": unseen,
	}
	for i, c := range all {
		all[i].Linux, all[i].untried = cmp.Or(answers[c.Action], c.Linux), untried[c.Action]
	}
	return all
}
