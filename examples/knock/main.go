// Knock is both ends of the demo's network check, on loopback only.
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
	// A Linux sandbox has a 127.0.0.1 of its own, where a refusal would prove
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
	const patience = 10 * time.Second
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err = io.ReadAll(conn)
	return err
}
