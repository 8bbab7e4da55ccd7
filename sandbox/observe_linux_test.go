package sandbox

import (
	"net/netip"
	"testing"
)

func TestObservingDecidesNothing(t *testing.T) {
	t.Parallel()
	const script = `for n in $(seq 1000); do true >denied$n && exit 1; done 2>/dev/null; echo x >out/a`
	for name, observe := range map[string]bool{"not observed": false, "observed by a reader who never reads": true} {
		t.Run(name, func(t *testing.T) {
			root := tree(t, map[string]string{"ws/out/keep": ""})
			box := openBox(t, specFor(t, root, Rule{Path: "ws/out", Access: Write}))
			var attempts <-chan Attempt
			if observe {
				attempts = box.Observe()
			}
			shell(t, box, script)
			want(t, "the workspace", names(root+"/ws"), "out")
			want(t, "the allowed write", content(root+"/ws/out/a"), "x")
			if observe && !box.relayed && Native().Mounts() {
				want(t, "queued attempts", len(attempts), maxQueued)
				want(t, "the first", box.Outcome(<-attempts), Outcome{Path: root + "/ws/denied1", Denied: true})
			}
		})
	}
}

func TestOnlyWhatWouldWorkOutsideIsDenied(t *testing.T) {
	t.Parallel()
	root := tree(t, map[string]string{"ws/out/a": "", "ws/docs/a": "", "ws/.env": "", "other/a": ""})
	box := openBox(t, specFor(t, root, Rule{Path: "ws/out", Access: Write}, Rule{Path: "ws/.env", Access: Hidden}))
	for _, c := range []struct {
		op              Op
		denied, allowed string
	}{
		{OpRead, "ws/.env", "ws/docs/a"}, {OpRead, "other/a", "other/absent"}, {OpRead, "other", "."},
		{OpWrite, "ws/docs/a", "ws/out/a"}, {OpWrite, "ws/docs/new", "ws/absent/new"}, {OpWrite, "other/new", "absent/new"},
		{OpChange, "ws/docs/a", "ws/docs/new"}, {OpRemove, "ws/docs/a", "ws/docs/new"},
		{OpMake, "ws/docs/new", "ws/docs/a"}, {OpMakeFolder, "ws/new", "ws/docs"},
	} {
		for rel, denied := range map[string]bool{c.denied: true, c.allowed: false} {
			denied = denied || rel == "." && !Native().Mounts() // Seatbelt lets no folder on the way be listed.
			if got := box.Outcome(Attempt{Op: c.op, Path: root + "/" + rel}); got.Denied != denied {
				t.Errorf("operation %d on %s: got %+v", c.op, rel, got)
			}
		}
	}
}

const socketTable = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 0100007F:1538 00000000:0000 0A 00000000:00000000
   1: 0100007F:9C40 0100007F:0050 02 00000000:00000000
   2: 00000000000000000000000001000000:0BB8 00000000000000000000000001000000:9C41 06 00000000:00000000
`

func TestParseSockets(t *testing.T) {
	got, at := parseSockets(socketTable), netip.MustParseAddrPort
	want(t, "sockets", len(got), 2)
	want(t, "the listener", got[0], tcpSocket{at("127.0.0.1:5432"), at("0.0.0.0:0"), true})
	want(t, "the closed connection", got[1], tcpSocket{at("[::1]:3000"), at("[::1]:40001"), false})
}

func FuzzParseSockets(f *testing.F) {
	f.Add(socketTable)
	f.Fuzz(func(t *testing.T, table string) {
		for _, s := range parseSockets(table) {
			want(t, "a valid address", s.local.IsValid(), true)
		}
	})
}
