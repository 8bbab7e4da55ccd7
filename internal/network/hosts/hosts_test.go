package hosts

import (
	"net/netip"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func list(t *testing.T, entries string) (l List) {
	t.Helper()
	for entry := range strings.FieldsSeq(entries) {
		p, err := Parse(entry)
		if err != nil {
			t.Fatal(err)
		}
		l = append(l, p)
	}
	return l
}

func TestParseGivesOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Example.TEST.":            "example.test",
		"*.Example.test.:08443":    "*.example.test:8443",
		"Bücher.test":              "xn--bcher-kva.test",
		"straße.test":              "xn--strae-oqa.test",
		"ｅxample。test":             "example.test",
		"r3---a_b.example.test":    "r3---a_b.example.test",
		"intranet":                 "intranet",
		"*.example.co.uk":          "*.example.co.uk",
		"LOCALHOST.:3000":          "localhost:3000",
		"192.0.2.1":                "192.0.2.1",
		"[2001:DB8:0::1]:22":       "[2001:db8::1]:22",
		"[::ffff:127.0.0.1]:65535": "127.0.0.1:65535",
	} {
		if got := list(t, text)[0].String(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for why, texts := range map[string][]string{
		"not a URL":        {"https://example.test", "example.test/a", "10.0.0.0/8", "me:hunter2@example.test"},
		"every host":       {"*", "*:443"},
		"anyone can own":   {"*.com", "*.com.", "*.co.uk", "*.localhost:80"},
		"at the start":     {"a.*.test", "*example.test", "*.*.test"},
		"before an":        {"*.192.0.2.1"},
		"1 to 65535":       {"a.test:", "a.test:0", "a.test:65536", "a.test:+1", "a.test:https", "a.test:*"},
		"four decimal":     {"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "1.2.3.256", "1.2.3.4.", "１２７.0.0.1", "a.0x"},
		"in brackets":      {"::1", "2001:db8::1"},
		"brackets hold":    {"[::1", "[a.test]", "[192.0.2.1]", "[::1]80"},
		"zone":             {"[fe80::1%eth0]"},
		"needs a port":     {"localhost", "127.0.0.2", "[::1]"},
		"names no host":    {"0.0.0.0:80", "[::]:80"},
		"is empty":         {"", ".", ".a.test", "a..test", "a.test..", "*."},
		"only letters":     {"a b.test", "a.test\n", "a\x00.test", "a,b.test", "\xff.test"},
		"international":    {"xn--a.test"},
		"name is too long": {strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 130) + "test", strings.Repeat("ü", 1<<20)},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			if !finding.Has(err, "network-entry-invalid") || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%.40q: got %v, want %q", text, err, why)
			}
		}
	}
}

func TestAllows(t *testing.T) {
	l := list(t, "a.test *.b.test c.test:22 bücher.test localhost:3000 [2001:db8::1]")
	for _, c := range []struct {
		host string
		port int
		want bool
	}{
		{"a.test", 443, true}, {"A.Test.", 80, true}, {"a.test", 22, false}, {"a.test", 0, false},
		{"x.a.test", 443, false}, {"a.test.evil.test", 443, false},
		{"x.b.test", 443, true}, {"y.x.b.test", 80, true}, {"b.test", 443, false}, {"xb.test", 443, false},
		{".b.test", 443, false}, {"*.b.test", 443, false}, {"evil.test\x00.b.test", 443, false}, {"::1%.b.test", 443, false},
		{"c.test", 22, true}, {"c.test", 443, false},
		{"XN--BCHER-KVA.test", 443, true}, {"bucher.test", 443, false},
		{"localhost", 3000, true}, {"localhost", 3001, false}, {"127.0.0.1", 3000, false},
		{"2001:db8:0::1", 443, true},
	} {
		if got := l.Allows(c.host, c.port); got != c.want {
			t.Errorf("%q port %d: got %v", c.host, c.port, got)
		}
		if List(nil).Allows(c.host, c.port) || (List{{}}).Allows(c.host, c.port) {
			t.Errorf("an empty list allows %q", c.host)
		}
	}
}

func TestCovers(t *testing.T) {
	for pair, want := range map[string]bool{
		"a.test a.test": true, "a.test a.test:443": true, "a.test:443 a.test": false, "a.test a.test:22": false,
		"*.a.test x.a.test": true, "*.a.test *.x.a.test": true, "*.a.test *.a.test:80": true,
		"*.a.test a.test": false, "a.test *.a.test": false, "*.x.a.test *.a.test": false, "*.a.test xa.test": false,
	} {
		if l := list(t, pair); l[0].Covers(l[1]) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestLocalPort(t *testing.T) {
	for text, want := range map[string]int{"localhost:1": 1, "127.0.0.1:2": 2, "[::1]:3": 3, "127.0.0.2:4": 0, "a.localhost:5": 0} {
		if port, ok := list(t, text)[0].LocalPort(); port != want || ok != (want != 0) {
			t.Errorf("%s: got %d, %v", text, port, ok)
		}
	}
}

func TestAnAddressThatIsNotPublicNeedsItsOwnEntry(t *testing.T) {
	for class, addresses := range map[string]string{
		"":            "93.184.216.34 172.32.0.1 100.128.0.1 2600::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822 2002:5db8:d822::",
		"loopback":    "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
		"private":     "10.0.0.1 172.31.0.1 192.168.0.1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:1::",
		"link-local":  "169.254.169.254 fe80::1 64:ff9b::a9fe:a9fe",
		"cgnat":       "100.64.0.1 100.127.255.255",
		"multicast":   "224.0.0.1 ff02::1",
		"unspecified": "0.0.0.0 :: ::ffff:0.0.0.0",
		"reserved":    "0.0.0.1 192.0.0.192 198.19.0.1 203.0.113.1 255.255.255.255 168.63.129.16 ::127.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 fec0::1",
	} {
		for text := range strings.FieldsSeq(addresses) {
			addr, l := netip.MustParseAddr(text), list(t, "a.test:81 localhost:81")
			if got := Class(addr); got != class {
				t.Errorf("%s is %q, want %q", text, got, class)
			}
			if l.AllowsAddress("a.test", addr, 81) != (class == "") {
				t.Errorf("%s: wrong verdict without an entry", text)
			}
			l = append(l, list(t, Entry(text, 81))...)
			if l.AllowsAddress("a.test", addr, 81) != (class != "unspecified") || l.AllowsAddress("b.test", addr, 81) {
				t.Errorf("%s: wrong verdict with %v", text, l)
			}
		}
	}
}

func TestLocalhostIsLoopbackAndNothingElse(t *testing.T) {
	for text, want := range map[string]bool{"127.0.0.1": true, "::1": true, "93.184.216.34": false, "64:ff9b::7f00:1": false} {
		if list(t, "localhost:81").AllowsAddress("localhost", netip.MustParseAddr(text), 81) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("*.Bücher.test.", "a.xn--bcher-kva.test", uint16(443))
	f.Add("[::ffff:10.0.0.1]:22", "10.0.0.1", uint16(22))
	f.Add("a.test", "0x7f.1", uint16(80))
	f.Fuzz(func(t *testing.T, text, host string, port uint16) {
		name, err := Normalize(host)
		if again, _ := Normalize(name); err == nil && again != name {
			t.Fatalf("%q becomes %q and then %q", host, name, again)
		}
		if entry := Entry(host, int(port)); entry != "" && !list(t, entry).Allows(host, int(port)) {
			t.Fatalf("%q does not allow %q", entry, host)
		}
		p, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(p.String()); err != nil || again != p || !p.Covers(p) {
			t.Fatalf("%q becomes %q and then %q (%v)", text, p, again, err)
		}
		if (List{p}).Allows(host, int(port)) && !strings.HasSuffix("."+name, "."+p.host) {
			t.Fatalf("%q allows %q", p, host)
		}
	})
}
