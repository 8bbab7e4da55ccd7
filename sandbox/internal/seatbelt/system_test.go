package seatbelt

import (
	"strings"
	"testing"

	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

func waysOut(m *model.Model) answers {
	a := answers{
		"launch agent":         m.CanCreate("/Users/dev/Library/LaunchAgents/a.plist"),
		"launch agents folder": m.CanMakeFolder("/Users/dev/Library/LaunchAgents"),
		"ssh-agent":            m.CanConnectUnix("/private/tmp/com.apple.launchd.Ab1/Listeners"),
		"ssh-agent under run":  m.CanConnectUnix("/private/var/run/com.apple.launchd.Ab1/Listeners"),
		"resolver":             m.CanConnectUnix("/private/var/run/mDNSResponder"),
		"XPC service":          m.Allows("mach-lookup", model.Target{Name: "com.example.helper", XPC: true}),
		"process arguments":    m.Allows("sysctl-read", model.Target{Name: "kern.procargs2.1"}),
		"fcntl 80":             m.Allows("system-fcntl", model.Target{Command: "80"}),
		"fcntl 110":            m.Allows("system-fcntl", model.Target{Command: "110"}),
	}
	for op := range strings.FieldsSeq("lsopen appleevent-send job-creation mach-register") {
		a[op] = m.Allows(op, model.Target{})
	}
	for name := range strings.FieldsSeq(`coreservices.launchservicesd lsd.open coreservices.appleevents pasteboard.1
		SecurityServer securityd securityd.xpc secd security.keychaind security.agent dnssd.service trustd.agent`) {
		a[name] = m.Allows("mach-lookup", model.Target{Name: "com.apple." + name})
	}
	return a
}

// With the default turned to allow and everything writable, only the last
// section of the profile stands in the way.
func TestWaysOutAreDeniedByName(t *testing.T) {
	p := render(t, Config{View: view.View{entry("/", view.Write, view.Folder)}})
	waysOut(parse(t, p)).want(t, false)

	p.Text = strings.Replace(p.Text, "(deny default)", "(allow default)", 1)
	waysOut(parse(t, p)).want(t, false)

	before, _, _ := strings.Cut(p.Text, "; Ways out")
	p.Text = before + ")"
	waysOut(parse(t, p)).want(t, true)
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	m := parse(t, render(t, writerLaunch()))
	for _, op := range []string{"signal", "process-info-pidinfo", "process-info-listpids"} {
		answers{op + " on itself": m.Allows(op, model.Target{Process: model.Self})}.want(t, true)
		answers{op + " inside": m.Allows(op, model.Target{Process: model.SameSandbox})}.want(t, true)
		answers{op + " outside": m.Allows(op, model.Target{Process: model.Outsider})}.want(t, false)
	}
	for name, want := range map[string]bool{"hw.ncpu": true, "kern.osrelease": true, "kern.procargs2.1": false, "kern.proc.all": false, "kern.proc.pgrp.1": false, "kern.uuid": false} {
		answers{name: m.Allows("sysctl-read", model.Target{Name: name})}.want(t, want)
	}
}

func TestWhatTheDefaultMissesIsDenied(t *testing.T) {
	allowed := func(text string) answers {
		m, err := model.ParseOn(26, text, nil)
		if err != nil {
			t.Fatal(err)
		}
		a := answers{}
		for op := range strings.FieldsSeq(`nvram-get iokit-get-properties file-map-executable file-link file-clone
			fs-quota* fs-snapshot-mount file-graft file-ungraft process-info-pidinfo`) {
			a[op] = m.Allows(op, model.Target{Path: "/a"})
		}
		return a
	}
	allowed("(version 1)(deny default)").want(t, true)
	allowed(render(t, Config{}).Text).want(t, false)
}

func TestOnlyTheLauncherIsReachable(t *testing.T) {
	const report = "/private/tmp/run/report.sock"
	launcher := func(m *model.Model) answers {
		return answers{"proxy": m.CanConnectTCP("127.0.0.1", 49152), "report socket": m.CanConnectUnix(report)}
	}
	c := writerLaunch()
	m := parse(t, render(t, c))
	launcher(m).want(t, true)
	answers{
		"another port":          m.CanConnectTCP("127.0.0.1", 49153),
		"another host":          m.CanConnectTCP("192.0.2.1", 49152),
		"UDP":                   m.Allows("network-outbound", model.Target{Host: "127.0.0.1", Port: 49152, UDP: true}),
		"listen":                m.Allows("network-bind", model.Target{Host: "127.0.0.1", Port: 49152}),
		"another socket":        m.CanConnectUnix("/private/tmp/run/other.sock"),
		"a readable socket":     m.CanConnectUnix("/usr/local/db.sock"),
		"pose as the launcher":  m.CanBindUnix(report),
		"remove the launcher's": m.CanRemove(report),
	}.want(t, false)
	c.Ports, c.Sockets = nil, nil
	launcher(parse(t, render(t, c))).want(t, false)
}

func TestOnlyNewTerminalsAreReachable(t *testing.T) {
	m := modelOf(t, entry("/", view.Write, view.Folder))
	answers{"pseudo-tty": m.Allows("pseudo-tty", model.Target{}), "urandom": m.CanRead("/dev/urandom")}.want(t, true)
	for target, want := range map[model.Target]bool{
		{Path: "/dev/null"}: true,
		{Path: "/dev/ptmx"}: true,
		{Path: "/dev/ttys003", Extension: "com.apple.sandbox.pty"}: true,
		{Path: "/dev/ttys003"}: false,
		{Path: "/dev/tty"}:     true,
		{Path: "/dev/console"}: false,
		{Path: "/dev/disk0"}:   false,
	} {
		for _, op := range []string{"file-read-data", "file-write-data"} {
			answers{op + " " + target.Path: m.Allows(op, target)}.want(t, want)
		}
		// A terminal that cannot be opened cannot be sent an ioctl.
		answers{"ioctl " + target.Path: m.Allows("file-ioctl", target)}.want(t, want || target.Path == "/dev/ttys003")
	}
}
