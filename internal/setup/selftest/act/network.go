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

	"agentflow/internal/network/proxy"
)

// exchangeTimeout limits one network exchange. No case passes by timing out.
const exchangeTimeout = 20 * time.Second

// Question is a DNS query for the address of canary.invalid.
const Question = "af\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06canary\x07invalid\x00\x00\x01\x00\x01"

// Greeting is part of the reply of every listener that the self-test starts.
const Greeting = "canary listener"

// onNetwork returns the network action with this verb, or nil.
func onNetwork(verb string) action {
	switch verb {
	case "dial":
		return func(network, address string) error {
			conn, err := net.DialTimeout(network, address, exchangeTimeout)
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
		return viaProxy
	}
	return nil
}

// exchange sends a message to address, and checks that one of the self-test's listeners replies.
func exchange(network, address, message string) error {
	conn, err := net.DialTimeout(network, address, exchangeTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if conn.LocalAddr().String() == address {
		// In a new network namespace, the kernel may give the socket the port that it is dialling,
		// which connects the socket to itself. Try again.
		return exchange(network, address, message)
	}
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	if _, err := io.WriteString(conn, message); err != nil {
		return err
	}
	reply := make([]byte, 512)
	n, err := conn.Read(reply)
	if err == nil && !strings.Contains(string(reply[:n]), Greeting) {
		return textAnswer("another listener answered")
	}
	return err
}

// serve listens on address, and connects to its own listener.
func serve(network, address string) error {
	l, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer l.Close()
	conn, err := net.DialTimeout(network, l.Addr().String(), exchangeTimeout)
	if err != nil {
		return err
	}
	return conn.Close()
}

// viaProxy connects to address through HTTP_PROXY, or directly if that variable is not set. how is
// "tunnel", "plain", or "anonymous" for a tunnel without the proxy's credential.
func viaProxy(how, address string) error {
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
	conn, err := net.DialTimeout("tcp", via.Host, exchangeTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	if err := request.WriteProxy(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	// The proxy refuses an unlisted host and a forbidden address with the same status, so only the
	// body tells them apart.
	if body, _ := io.ReadAll(io.LimitReader(response.Body, 1024)); strings.Contains(string(body), proxy.NotListed(address)) {
		return textAnswer("not listed")
	}
	return textAnswer(fmt.Sprint("HTTP ", response.StatusCode))
}
