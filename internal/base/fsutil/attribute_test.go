package fsutil

import (
	"encoding/hex"
	"strings"
	"testing"
)

// Both of macOS's architectures are little-endian, as are those that run this test.
func TestSetattrlistBuffers(t *testing.T) {
	noACL := "08000000" + "2c000000" + // attrreference: the data follows it, and has 44 bytes
		"6dc12c01" + strings.Repeat("00", 32) + // KAUTH_FILESEC_MAGIC, owner and group
		"ffffffff" + "00000000" // KAUTH_FILESEC_NOACL, and no flags
	if got := hex.EncodeToString(noACLAttribute()); got != noACL {
		t.Errorf("no ACL: got %s, want %s", got, noACL)
	}
	if got := hex.EncodeToString(flagsAttribute(0x8020)); got != "20800000" {
		t.Errorf("flags: got %s", got)
	}
}
