package hosts

import (
	"errors"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

const (
	maxName  = 253
	maxLabel = 63
	// maxText leaves room for a name whose characters take four bytes each.
	maxText = 1024
)

// Normalize returns the one spelling in which a host is compared, logged and
// dialled: a lower-case ASCII name with no trailing dot, or an IP address with
// no brackets. An IPv4-mapped address becomes plain IPv4.
func Normalize(host string) (string, error) {
	if len(host) > maxText {
		return "", errors.New("the name is too long")
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Zone() != "" {
			return "", errors.New("an address cannot have a zone")
		}
		return addr.Unmap().String(), nil
	}
	// Real names hold underscores and runs of hyphens, so checkName judges
	// the ASCII characters.
	name, err := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false)).
		ToASCII(strings.ToValidUTF8(host, "?"))
	if err != nil {
		return "", errors.New("it is not a valid international name")
	}
	name = strings.TrimSuffix(name, ".")
	if err := checkName(name); err != nil {
		return "", err
	}
	return name, nil
}

func checkName(name string) error {
	if len(name) > maxName {
		return errors.New("the name is too long")
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		switch {
		case last == "":
			return errors.New("the name, or a part of it, is empty")
		case len(last) > maxLabel:
			return errors.New("a part of the name is too long")
		case !only(last, "abcdefghijklmnopqrstuvwxyz0123456789-_"):
			return errors.New("a name holds only letters, digits, hyphens, underscores and dots")
		}
	}
	// Some resolvers read 127.1, 0x7f000001 and 017700000001 as addresses.
	if hex, ok := strings.CutPrefix(last, "0x"); only(last, digits) || ok && only(hex, digits+"abcdef") {
		return errors.New("an IPv4 address is four decimal numbers up to 255, with no leading zeros")
	}
	return nil
}

const digits = "0123456789"

func only(s, set string) bool { return strings.Trim(s, set) == "" }

// isPublicSuffix reports whether anyone can buy a name directly under this one. It
// knows top-level domains and the usual national forms, such as co.uk; it is
// not the public suffix list.
func isPublicSuffix(name string) bool {
	first, rest, ok := strings.Cut(name, ".")
	if !ok {
		return true
	}
	switch first {
	case "ac", "co", "com", "edu", "gov", "ne", "net", "or", "org":
		return len(rest) == 2
	}
	return false
}
