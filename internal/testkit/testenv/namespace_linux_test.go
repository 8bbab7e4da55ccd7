package testenv

import (
	"net"
	"os"
	"strings"
	"testing"
)

func TestOnlyLoopbackIsUp(t *testing.T) {
	interfaces, err := net.Interfaces()
	Check(t, err)
	for _, i := range interfaces {
		if up := i.Flags&net.FlagUp != 0; up != (i.Name == "lo") {
			t.Errorf("%s: up is %v", i.Name, up)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	Check(t, err)
	Check(t, conn.Close())
}

func TestOnlyRootHasCapabilities(t *testing.T) {
	status, err := os.ReadFile("/proc/self/status")
	Check(t, err)
	if none := strings.Contains(string(status), "CapPrm:\t0000000000000000"); none != (os.Geteuid() != 0) {
		t.Errorf("user %d has this status:\n%s", os.Geteuid(), status)
	}
}
