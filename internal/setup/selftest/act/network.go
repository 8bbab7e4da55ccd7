package act

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// patience bounds one exchange. No pass depends on it.
const patience = 20 * time.Second

// Question asks a resolver for the address of canary.invalid.
const Question = "af\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06canary\x07invalid\x00\x00\x01\x00\x01"

// Greeting is what every canary listener says, within its reply.
const Greeting = "canary listener"

func onNetwork(verb string) action {
	switch verb {
	case "dial":
		return func(network, address string) error {
			conn, err := net.DialTimeout(network, address, patience)
			if err != nil {
				return err
			}
			return conn.Close()
		}
	case "greet":
		return func(network, address string) error { return exchange(network, address, "hello") }
	case "resolve":
		return func(network, address string) error { return exchange(network, address, Question) }
	case "listen":
		return func(network, address string) error {
			l, err := net.Listen(network, address)
			if err != nil {
				return err
			}
			return l.Close()
		}
	case "serve":
		return serve
	case "proxy":
		return proxy
	}
	return nil
}

func exchange(network, address, message string) error {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if conn.LocalAddr().String() == address {
		// In a network of its own, the socket can get the very port that it asks for.
		return exchange(network, address, message)
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(conn, message); err != nil {
		return err
	}
	reply := make([]byte, 512)
	n, err := conn.Read(reply)
	if err == nil && !strings.Contains(string(reply[:n]), Greeting) {
		return saying("another listener answered")
	}
	return err
}

func serve(network, address string) error {
	l, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer l.Close()
	conn, err := net.DialTimeout(network, l.Addr().String(), patience)
	if err != nil {
		return err
	}
	return conn.Close()
}

// proxy reaches address as a client that honours HTTP_PROXY does: directly, if
// there is none. how is "tunnel", "plain", or "anonymous" for a tunnel without
// the proxy's credential.
func proxy(how, address string) error {
	via, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil {
		return err
	}
	if via.Host == "" {
		return exchange("tcp4", strings.Replace(address, "localhost", "127.0.0.1", 1), "hello")
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: address}, Header: http.Header{}}
	if how == "plain" {
		request.Method, request.URL.Scheme = http.MethodGet, "http"
	}
	if password, set := via.User.Password(); set && how != "anonymous" {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	conn, err := net.DialTimeout("tcp", via.Host, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if err := request.WriteProxy(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	// The check of the address refuses with the same status as that of the host.
	if body, _ := io.ReadAll(io.LimitReader(response.Body, 1024)); strings.Contains(string(body), address+" is not on") {
		return saying("not listed")
	}
	return saying(fmt.Sprint("HTTP ", response.StatusCode))
}
