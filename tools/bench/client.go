package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// timeout limits one download, and the wait for a proxy to listen.
const timeout = time.Minute

// An order asks the client for one download on a new connection.
type order struct {
	Server string
	Size   int64
	// Proxied sends the download through a CONNECT tunnel of HTTPS_PROXY.
	Proxied bool
}

// An answer is the result of an order.
type answer struct {
	Took time.Duration
	// Tunnel is the status with which the proxy answered CONNECT.
	Tunnel int
	Error  string
}

// clientMain runs the download client and exits, if this program was started with the argument
// "client". The client runs inside each sandbox and times itself, so start-up is not counted.
func clientMain() {
	if len(os.Args) != 2 || os.Args[1] != "client" {
		return
	}
	orders, answers, buffer := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout), make([]byte, 1<<20)
	for {
		var o order
		if orders.Decode(&o) != nil {
			os.Exit(0)
		}
		var a answer
		if err := a.fetch(o, buffer); err != nil {
			a.Error = err.Error()
		}
		if answers.Encode(a) != nil {
			os.Exit(1)
		}
	}
}

func (a *answer) fetch(o order, buffer []byte) error {
	start := time.Now()
	first, connect, err := o.route()
	if err != nil {
		return err
	}
	conn, err := net.DialTimeout("tcp", first, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(start.Add(timeout)); err != nil {
		return err
	}
	in := bufio.NewReader(conn)
	if o.Proxied {
		if a.Tunnel, err = exchange(conn, in, connect); err != nil {
			return err
		}
	}
	if _, err := exchange(conn, in, fmt.Sprintf("GET /%d HTTP/1.1\r\nHost: %s\r\n\r\n", o.Size, o.Server)); err != nil {
		return err
	}
	// Discard would otherwise read with a small buffer of its own.
	n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(in, o.Size), buffer)
	a.Took = time.Since(start)
	if err == nil && n != o.Size {
		err = fmt.Errorf("got %d of %d bytes", n, o.Size)
	}
	return err
}

// route returns the address to dial, and the request for a tunnel if there is one.
func (o order) route() (first, connect string, err error) {
	if !o.Proxied {
		return o.Server, "", nil
	}
	proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil || proxy.Hostname() != "localhost" && proxy.Hostname() != "127.0.0.1" {
		return "", "", errors.New("HTTPS_PROXY names no proxy on loopback")
	}
	password, _ := proxy.User.Password()
	credential := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	// Dial an IP address, so that no proxy's time includes a name look-up.
	return "127.0.0.1:" + proxy.Port(),
		fmt.Sprintf("CONNECT %[1]s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: Basic %s\r\n\r\n", o.Server, credential), nil
}

// exchange sends a request and reads the head of its response, which must be 200.
func exchange(conn net.Conn, in *bufio.Reader, request string) (status int, err error) {
	if _, err := io.WriteString(conn, request); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(in, &http.Request{Method: http.MethodHead})
	if err != nil {
		return 0, err
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return response.StatusCode, errors.Join(err, response.Body.Close())
}
