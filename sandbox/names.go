package sandbox

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/sandbox/internal/view"
)

const (
	hostsFile    = "/etc/hosts"
	resolverFile = "/etc/resolv.conf"
	// resolverText sends every query to the gateway, and adds no domain to a name.
	resolverText = "nameserver 127.0.0.1\nsearch .\n"
)

// A madeFile is a file that the box writes, and shows in place of one of the system's.
type madeFile struct {
	view.Entry
	text string
}

// nameFiles returns the files that make commands ask the gateway for the names of other machines.
// Most sandboxes need none, since a resolver with no settings asks 127.0.0.1.
func (b linuxBackend) nameFiles(v view.View, private string) (files []madeFile) {
	if !b.gateway {
		return nil
	}
	show := func(path, name, text string) {
		source := filepath.Join(private, filepath.Base(name))
		files = append(files, madeFile{view.Entry{Path: path, Source: source, Access: view.Read, Kind: view.File}, text})
	}
	if path, shown := shownAt(v, resolverFile); shown {
		show(path, resolverFile, resolverText)
	} else if (len(b.standIns) > 0 || b.onImage) && v.AccessAt(resolverFile) == view.Hidden {
		// An image may have settings of its own, and a few resolvers fail without the file.
		show(resolverFile, resolverFile, resolverText)
	}
	text, _ := os.ReadFile(hostsFile) // What cannot be read here cannot be read inside.
	own, _ := os.Hostname()
	if local := localHosts(string(text), own); local != string(text) {
		if path, shown := shownAt(v, hostsFile); shown {
			show(path, hostsFile, local)
		}
	}
	return files
}

// shownAt returns the real path of a file, and whether commands can read the file by its name.
func shownAt(v view.View, name string) (path string, shown bool) {
	if v.AccessAt(name) == view.Hidden {
		return "", false
	}
	path, err := filepath.EvalSymlinks(name)
	return path, err == nil && v.AccessAt(path) != view.Hidden
}

// localHosts returns a hosts file without the lines for other machines, whose addresses lead
// nowhere in a sandbox. own is this machine's name.
func localHosts(text, own string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		entry, _, _ := strings.Cut(line, "#")
		if fields := strings.Fields(entry); len(fields) < 2 || !namesOtherMachine(fields[0]) || slices.Contains(fields[1:], own) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func namesOtherMachine(address string) bool {
	addr, err := netip.ParseAddr(address)
	if err != nil || addr.IsUnspecified() || addr.IsMulticast() {
		return false
	}
	// Debian's file has fe00:: as ip6-localnet.
	return !slices.Contains([]string{"127.0.0.1", "::1", "fe00::"}, addr.String())
}

func writeFiles(files []madeFile) (err error) {
	for _, f := range files {
		err = errors.Join(err, os.WriteFile(f.Source, []byte(f.text), 0o400))
	}
	return err
}

// probeAddress returns a loopback address of the host that is no stand-in, and so has no route inside.
func probeAddress(standIns []netip.Prefix) string {
	addr := netip.AddrFrom4([4]byte{127, 0, 0, 2})
	for slices.ContainsFunc(standIns, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		addr = addr.Next()
	}
	return addr.String()
}
