package sandbox

import (
	"net/netip"
	"testing"
)

func TestOnlyOtherMachinesLeaveTheHostsFile(t *testing.T) {
	const usual = "# 10.0.0.1 a\r\n127.0.0.1 localhost app.test\r\n\n127.0.1.1 me.corp me\n::1 localhost\nfe00::0 ip6-localnet\nff02::1 ip6-allnodes\n0.0.0.0 ads.test"
	want(t, "a usual file", localHosts(usual, "me"), usual)
	want(t, "other machines", localHosts("10.0.0.5 db # me\r\n127.0.0.2 repo.test\n fd00::5\tdb\n"+usual, "me"), usual)
}

func TestTheProbeAvoidsStandIns(t *testing.T) {
	want(t, "with none", probeAddress(nil), "127.0.0.2")
	want(t, "with two", probeAddress([]netip.Prefix{netip.MustParsePrefix("127.0.0.3/32"), netip.MustParsePrefix("127.0.0.2/32")}), "127.0.0.4")
}

func FuzzLocalHosts(f *testing.F) {
	f.Add("127.0.0.1 localhost\n10.0.0.5 db\n")
	f.Fuzz(func(t *testing.T, text string) {
		once := localHosts(text, "me")
		want(t, "a second pass", localHosts(once, "me"), once)
	})
}
