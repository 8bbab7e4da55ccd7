package seatbelt

import (
	"slices"
	"strings"
	"testing"

	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

func name(n string) model.Target   { return model.Target{Name: n} }
func file(p string) model.Target   { return model.Target{Path: p} }
func folder(p string) model.Target { return model.Target{Path: p, Type: model.Folder} }

// without returns p less the one line that holds words.
func without(t *testing.T, p Profile, words string) Profile {
	t.Helper()
	lines := slices.Collect(strings.Lines(p.Text))
	kept := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, words) })
	if len(kept) != len(lines)-1 {
		t.Fatalf("%d lines hold %s", len(lines)-len(kept), words)
	}
	p.Text = strings.Join(kept, "")
	return p
}

func TestEachAllowanceAdmitsItsTargetAndNoNeighbour(t *testing.T) {
	const (
		semaphore = "ipc-posix-sem-create ipc-posix-sem-open ipc-posix-sem-wait ipc-posix-sem-post ipc-posix-sem-unlink"
		memory    = "ipc-posix-shm-read-data ipc-posix-shm-write-create ipc-posix-shm-write-data ipc-posix-shm-write-unlink"
		load      = "file-read-data file-map-executable"
		cache     = "/System/Volumes/Preboot/Cryptexes/"
	)
	local := func(n string) model.Target { return model.Target{Name: n, Local: true} }
	tcp := func(host string) model.Target { return model.Target{Host: host, Port: 8080} }
	udp := model.Target{Host: "127.0.0.1", Port: 8080, UDP: true}
	p := render(t, Config{LocalServers: true, Certificates: true, Preferences: []string{"com.openai.codex"}})
	whole := parse(t, p)
	for _, c := range []struct {
		line, ops         string
		target, neighbour model.Target
	}{
		{"kern.sysv.semmns", "sysctl-read", name("kern.sysv.semmns"), name("kern.sysv.shmmax")},
		{"sysctl.name2oid", "sysctl-read sysctl-write", name("sysctl.name2oid"), name("sysctl.next.1")},
		{"sysctl.name.", "sysctl-read", name("sysctl.name.6.3"), name("sysctl.next.6.3")},
		{"sysctl.oidfmt.", "sysctl-read", name("sysctl.oidfmt.6.3"), name("sysctl.oiddescr.6.3")},
		{"net.routetable.", "sysctl-read", name("net.routetable.0.0.3.0"), name("net.inet.tcp.pcblist")},
		{"kern.proc.pid.", "sysctl-read", name("kern.proc.pid.42"), name("kern.proc.uid.501")},
		{"RootDomainUserClient", "iokit-open-user-client", name("RootDomainUserClient"), name("IOHIDParamUserClient")},
		{"PowerManagement", "mach-lookup", name("com.apple.PowerManagement.control"), name("com.apple.iokit.powerdxpc")},
		{"apple.shm.", "ipc-posix-shm-read-data", name("apple.shm.notification_center"), name("apple.shm.other")},
		{"/mp-", semaphore, name("/mp-ab12cd34"), name("/mpd")},
		{"/loky-", semaphore, name("/loky-42-ab12cd34"), name("/lock")},
		{"/MDB", semaphore, name("/MDBrAb12Cd34Ef"), name("/MD")},
		{"/psm_", memory, name("/psm_ab12cd34"), name("/PostgreSQL.1")},
		{"/torch_", memory, name("/torch_42_1_0"), name("/torch")},
		{"/__KMP_", memory, name("/__KMP_REGISTERED_LIB_42"), name("/__KMP")},
		{`"/usr/lib"`, load, file("/usr/lib/dyld"), file("/usr/libexec/a")},
		{`"/System/Library"`, load, file("/System/Library/Frameworks/a"), file("/Library/a")},
		{`"/System/Cryptexes/OS"`, "file-read-metadata", file("/System/Cryptexes/OS"), file("/System/Cryptexes/App")},
		{cache + "OS", load, file(cache + "OS/System/Library/dyld/a"), file(cache + "App/a")},
		{`(literal "/private/var/tmp")`, "file-read-metadata file-write-data", folder("/private/var/tmp"), folder("/private/var/tmp/a")},
		{"sh-thd-", "file-write-create file-write-data file-read-data file-write-unlink", file("/private/var/tmp/sh-thd-17"), file("/private/var/tmp/sh-thd-17x")},
		{"(allow file-ioctl ", "file-ioctl", file("/dev/ttys003"), file("/dev/console")},
		{`(global-name "com.apple.cfprefsd.agent")`, "mach-lookup", name("com.apple.cfprefsd.agent"), name("com.apple.cfprefsd")},
		{"cfprefsd.daemon", "mach-lookup", name("com.apple.cfprefsd.daemon"), local("com.apple.cfprefsd.daemon")},
		{"local-name", "mach-lookup", local("com.apple.cfprefsd.agent"), local("com.apple.logd")},
		{"apple.cfprefs.", "ipc-posix-shm-read-data", name("apple.cfprefs.501v1"), name("apple.cfprefs")},
		{"com.openai.codex", "user-preference-read", name("com.openai.codex"), name("com.apple.Terminal")},
		{"trustd.agent", "mach-lookup", name("com.apple.trustd.agent"), name("com.apple.trustd")},
		{"network-bind", "network-bind", tcp("127.0.0.1"), udp},
		{"network-inbound", "network-inbound", tcp("127.0.0.1"), udp},
		{"localhost:*", "network-outbound", tcp("127.0.0.1"), udp},
		{"localhost:*", "network-outbound", tcp("::1"), tcp("192.0.2.1")},
	} {
		lacking := parse(t, without(t, p, c.line))
		for op := range strings.FieldsSeq(c.ops) {
			what := c.line + ": " + op
			answers{what: whole.Allows(op, c.target)}.want(t, true)
			answers{what + " on the neighbour": whole.Allows(op, c.neighbour), what + " without the line": lacking.Allows(op, c.target)}.want(t, false)
		}
	}
	answers{"System V semaphores": whole.Allows("ipc-sysv-sem", model.Target{})}.want(t, true)
	answers{
		"System V semaphores without the line": parse(t, without(t, p, "ipc-sysv-sem")).Allows("ipc-sysv-sem", model.Target{}),
		"System V shared memory":               whole.Allows("ipc-sysv-shm", model.Target{}),
		"write a preference":                   whole.Allows("user-preference-write", name("com.openai.codex")),
		"write the preferences' memory":        whole.Allows("ipc-posix-shm-write-data", name("apple.cfprefs.501v1")),
		"write the notifications' memory":      whole.Allows("ipc-posix-shm-write-data", name("apple.shm.notification_center")),
		"run from the loader's folders":        whole.CanExec("/System/Library/a"),
	}.want(t, false)
}

func TestEachOptionOpensOnlyItsOwn(t *testing.T) {
	for option, c := range map[string]Config{
		"none":         {},
		"servers":      {LocalServers: true},
		"certificates": {Certificates: true},
		"preferences":  {Preferences: []string{"a.b", "c"}},
	} {
		m := parse(t, render(t, c))
		servers := answers{option + ": connect": m.CanConnectTCP("127.0.0.1", 5432)}
		for _, host := range []string{"127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1"} {
			servers[option+": listen on "+host] = m.CanListenTCP(host, 0)
		}
		servers.want(t, option == "servers")
		answers{option + ": trustd": m.Allows("mach-lookup", name("com.apple.trustd.agent"))}.want(t, option == "certificates")
		answers{
			option + ": the service":   m.Allows("mach-lookup", name("com.apple.cfprefsd.daemon")),
			option + ": its memory":    m.Allows("ipc-posix-shm-read-data", name("apple.cfprefs.501v1")),
			option + ": first domain":  m.Allows("user-preference-read", name("a.b")),
			option + ": second domain": m.Allows("user-preference-read", name("c")),
		}.want(t, option == "preferences")

		closed := waysOut(m)
		delete(closed, "trustd.agent")
		closed.want(t, false)
	}
}

func TestHereDocumentsOpenNothingElse(t *testing.T) {
	const document = "/private/var/tmp/sh-thd-17"
	m := modelOf(t, entry("/private/tmp/run/tmp", view.Write, view.Folder))
	answers{
		"list the folder":     m.CanList("/private/var/tmp"),
		"list /private/tmp":   m.CanList("/private/tmp"),
		"remove the folder":   m.CanRemove("/private/var/tmp"),
		"make another name":   m.CanCreate("/private/var/tmp/a"),
		"make a folder":       m.CanMakeFolder(document),
		"make a link":         m.Allows("file-write-create", model.Target{Path: document, Type: model.Special}),
		"run one":             m.CanExec(document),
		"make one immutable":  m.Allows("file-write-flags", file(document)),
		"make one in /tmp":    m.CanCreate("/private/tmp/sh-thd-17"),
		"make one further in": m.CanCreate("/private/var/tmp/a/sh-thd-17"),
	}.want(t, false)
}

// Tools look for their settings in each parent of a task's worktree.
func TestAMissingFileInAHiddenFolderIsMissing(t *testing.T) {
	const settings = "/state/worktrees/pytest.ini"
	m := modelOf(t, entry("/state", view.Hidden, view.Folder), entry("/state/worktrees/a", view.Write, view.Folder))
	answers{
		"look it up":         m.Allows("file-test-existence", file(settings)),
		"look up a terminal": m.Allows("file-test-existence", file("/dev/ttys003")),
	}.want(t, true)
	answers{"stat it": m.CanStat(settings), "read it": m.CanRead(settings), "create it": m.CanCreate(settings)}.want(t, false)
}

func TestPredictionsAgreeOnTheSystemsFiles(t *testing.T) {
	for _, v := range []view.View{
		nil,
		{entry("/", view.Read, view.Folder)},
		{entry("/private/var", view.Hidden, view.Folder), entry("/usr/lib/a", view.Hidden, view.File)},
	} {
		m, f := modelOf(t, v...), FilesOf(v)
		for p := range strings.FieldsSeq(`/usr/lib/a /usr/lib/b /usr/libexec/a /System/Library/a /System/Cryptexes/OS
			/private/var/tmp/sh-thd-17 /private/var/tmp/sh-thd- /private/var/tmp/a`) {
			answers{"read " + p: m.CanRead(p)}.want(t, f.Reads(p))
			answers{"follow " + p: m.CanStat(p)}.want(t, f.Follows(p))
			answers{"write " + p: m.CanWrite(p)}.want(t, f.Writes(p))
			answers{"create " + p: m.CanCreate(p)}.want(t, f.Creates(p, false))
			answers{"make " + p: m.CanMakeFolder(p)}.want(t, f.Creates(p, true))
		}
	}
}
