//go:build integration

package clients

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/network/hosts"
	"agentflow/internal/network/proxy"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// getter prints a page. With TLS, it is enough that the handshake reaches the server's certificate.
const getter = `class Get {
	public static void main(String[] urls) throws Exception {
		System.out.println(System.getProperty("own") + " " + System.getProperty("https.proxyUser"));
		for (String url : urls) {
			try { new java.net.URL(url).openStream().transferTo(System.out); } catch (Exception e) { System.out.println(e); }
		}
	}
}`

func TestJavaLogsInToTheProxy(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private" && r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="a"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintln(w, "served "+r.URL.Path)
	})
	plain, secure := httptest.NewServer(page), httptest.NewTLSServer(page)
	defer plain.Close()
	defer secure.Close()
	var allow hosts.List
	for _, server := range []*httptest.Server{plain, secure} {
		entry, err := hosts.Parse(server.Listener.Addr().String())
		testenv.Check(t, err)
		allow = append(allow, entry)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	var log []proxy.Decision
	p := proxy.Serve(l, proxy.Config{Allow: allow, Log: func(d proxy.Decision) { log = append(log, d) }})

	dir := t.TempDir() + `/a "b`
	share := func(name string, data []byte) (string, error) { return dir + name, os.WriteFile(dir+name, data, 0o600) }
	var s Settings
	testenv.Check(t, s.UseProxy(p.URL(), share))
	source, err := share("Get.java", []byte(getter))
	testenv.Check(t, err)
	// An empty list sends even loopback to the proxy.
	java := exec.Command(testenv.Tool(t, "java"), "-Dhttp.nonProxyHosts=", source, plain.URL+"/page", plain.URL+"/private", secure.URL)
	java.Env = s.Apply([]string{"JAVA_TOOL_OPTIONS=-Down=kept"})
	out, err := java.CombinedOutput()
	p.Close()
	password, _ := p.URL().User.Password()
	for text, wanted := range map[string]bool{
		"kept agentflow": true, "served /page": true, "SSLHandshakeException": true, "served /private": false, password: false,
	} {
		if strings.Contains(string(out), text) != wanted || err != nil {
			t.Errorf("%v; %q should be there: %t\n%s", err, text, wanted, out)
		}
	}
	if reached, _ := proxy.Reached(log); len(reached) != 2 {
		t.Errorf("through the proxy, Java reached %v", reached)
	}
}
