package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A place is a cgroup's folder in the hierarchy that has some controller.
type place struct {
	dir string
	v2  bool
}

// errNoController means that no mounted hierarchy shows this process's cgroup.
var errNoController = errors.New("no cgroup file system with that controller is mounted")

func locateSelf(controller string) (place, error) {
	membership, err1 := os.ReadFile("/proc/self/cgroup")
	mounts, err2 := os.ReadFile("/proc/self/mountinfo")
	if err := errors.Join(err1, err2); err != nil {
		return place{}, err
	}
	return locate(controller, string(membership), string(mounts))
}

// locate finds a process's own cgroup, from its cgroup and mountinfo files.
func locate(controller, membership, mounts string) (place, error) {
	own, v2 := memberOf(controller, membership)
	// Outside its cgroup namespace, a process's path starts with "/..".
	if !filepath.IsAbs(own) || filepath.Clean(own) != own {
		return place{}, errNoController
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	// A later mount covers an earlier one.
	for _, line := range slices.Backward(strings.Split(mounts, "\n")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Split(before, " "), strings.Split(after, " ")
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		fits := v2 && system[0] == "cgroup2" || !v2 && system[0] == "cgroup" && listed(controller, system[2])
		rest, beneath := strings.CutPrefix(own+"/", strings.TrimSuffix(unescape(mount[3]), "/")+"/")
		if fits && beneath {
			return place{filepath.Join(unescape(mount[4]), rest), v2}, nil
		}
	}
	return place{}, errNoController
}

// memberOf returns a process's cgroup for a controller, given its /proc/PID/cgroup file. A
// controller that is in no version 1 hierarchy belongs to version 2.
func memberOf(controller, membership string) (path string, v2 bool) {
	for line := range strings.SplitSeq(membership, "\n") {
		switch f := strings.SplitN(line, ":", 3); {
		case len(f) < 3:
		case listed(controller, f[1]):
			return f[2], false
		case f[0] == "0":
			path = f[2]
		}
	}
	return path, true
}

func listed(name, list string) bool { return slices.Contains(strings.Split(list, ","), name) }
