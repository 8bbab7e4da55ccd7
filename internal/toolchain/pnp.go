package toolchain

import (
	"path/filepath"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// eachPnpLocation returns a Plug'n'Play map with each package's location replaced by what visit returns.
func eachPnpLocation(content string, visit func(location string) string) string {
	const key = `"packageLocation": "`
	parts := strings.Split(content, key)
	for i, part := range parts[1:] {
		if location, rest, closed := strings.Cut(part, `"`); closed {
			parts[i+1] = visit(location) + `"` + rest
		}
	}
	return strings.Join(parts, key)
}

// relocatePnp returns the map of the project in the folder from, for a copy of the project in the folder to.
// A location is relative, so one outside the project would lead elsewhere from the copy.
func relocatePnp(content, from, to string) string {
	return eachPnpLocation(content, func(location string) string {
		// A package with peers is at FOLDER/__virtual__/NAME/N/REST, which stands for N steps up from FOLDER, then REST.
		folder, virtual, isVirtual := strings.Cut(location, "/__virtual__/")
		parts, target := strings.SplitN(virtual, "/", 3), filepath.Join(from, location)
		if isVirtual {
			if len(parts) < 3 {
				return location
			}
			up, err := strconv.ParseUint(parts[1], 10, 8)
			if err != nil {
				return location
			}
			target = filepath.Join(from, folder, strings.Repeat("../", int(up)), parts[2])
		} else {
			folder = "."
		}
		rel, err := filepath.Rel(filepath.Join(to, folder), target)
		if err != nil || fsutil.Within(from, target) {
			return location
		}
		if !isVirtual {
			return rel + "/"
		}
		up := 0
		for ; strings.HasPrefix(rel, "../"); up++ {
			rel = rel[len("../"):]
		}
		return folder + "/__virtual__/" + parts[0] + "/" + strconv.Itoa(up) + "/" + rel + "/"
	})
}
