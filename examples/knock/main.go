// Knock is the server and the client of the demo's network check. It uses only loopback.
//
//	knock listen     print an address, then a line for each connection to it
//	knock ADDRESS    connect, and wait until the listener has counted it
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"time"
)

func main() {
	var err error
	switch {
	case len(os.Args) != 2:
		err = errors.New("usage: knock listen|ADDRESS")
	case os.Args[1] == "listen":
		err = listen()
	default:
		err = knock(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "knock:", err)
		os.Exit(1)
	}
}

func listen() error {
	// A Linux sandbox has its own 127.0.0.1, so a refused connection to that address would prove
	// nothing. macOS has no other loopback address.
	address := "127.0.0.1:0"
	if runtime.GOOS == "linux" {
		address = "127.0.0.2:0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		fmt.Println("knock")
		conn.Close()
	}
}

func knock(address string) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return fmt.Errorf("%q is not a loopback address and port", address)
	}
	const timeout = 10 * time.Second
	conn, err := net.DialTimeout("tcp", address, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err = io.ReadAll(conn)
	return err
}
