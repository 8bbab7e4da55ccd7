package proxy

import (
	"fmt"
	"io"
	"net"
	"testing"

	"agentflow/internal/network/hosts"
	"agentflow/internal/testkit/testenv"
)

// download opens a connection, reads size bytes and closes it, by both routes.
func download(b *testing.B, size int64) {
	chunk := make([]byte, min(size, 1<<20))
	port := testenv.ServeTCP(b, "127.0.0.1", func(conn net.Conn) {
		for sent := int64(0); sent < size; sent += int64(len(chunk)) {
			_, _ = conn.Write(chunk)
		}
	})
	address, r := fmt.Sprint("127.0.0.1:", port), start(b, "127.0.0.1:PORT", port, options{})
	run := func(name string, open func() peer) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for buf := make([]byte, len(chunk)); b.Loop(); {
				p := open()
				if n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(p.in, size), buf); err != nil || n != size {
					b.Fatal(n, err)
				}
				_ = p.Close()
			}
		})
	}
	run("direct", func() peer { return dial(b, address, "") })
	run("tunnel", func() peer { p, _ := r.ask("CONNECT "+address, ""); return p })
}

func BenchmarkThroughput(b *testing.B) { download(b, 256<<20) }

func BenchmarkConnect(b *testing.B) { download(b, 1) }

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		Serve(listen(b), Config{Allow: hosts.List{}}).Close()
	}
}
