//go:build integration

package main

import (
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"agentflow/internal/testkit/testenv"
)

// probeHost is the address that the probe usually takes. The servers of these tests listen there.
const probeHost = "127.0.0.2"

func answerHTTP(conn net.Conn) {
	_, _ = conn.Read(make([]byte, 4096))
	_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nfrom-web\n")
}

// answerSSH lets anyone in, and answers any command.
func answerSSH(conn net.Conn) {
	config := &ssh.ServerConfig{NoClientAuth: true}
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	config.AddHostKey(key)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(true, nil)
			if request.Type == "exec" {
				_, _ = io.WriteString(channel, "from-ssh\n")
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				_ = channel.Close()
			}
		}
	}
}

// answerPostgres accepts a login, and completes the first query.
func answerPostgres(conn net.Conn) {
	send := func(kind byte, body string) {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(body))), body...))
	}
	for _, reply := range [][2]string{{"R", "\x00\x00\x00\x00"}, {"C", "from-postgres\x00"}} {
		_, _ = conn.Read(make([]byte, 4096))
		send(reply[0][0], reply[1])
		send('Z', "I")
	}
	_, _ = io.Copy(io.Discard, conn)
}

// withHostsFile gives each agentflow of the project an /etc/hosts of its own.
func (p *project) withHostsFile(text string) *project {
	p.write("../hosts", "127.0.0.1 localhost\n"+text)
	p.before = []string{testenv.Tool(p.t, "unshare"), "-Urm", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, p.root + "/hosts"}
	return p
}

func allowing(entries ...string) (flags []string) {
	for _, entry := range entries {
		flags = append(flags, "--allow-host", entry)
	}
	return flags
}

const javaGet = `class Get {
	public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream().transferTo(System.out); }
}`

func TestClientsThatIgnoreTheProxyReachAllowedHosts(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"java", "ssh", "node", "psql"} {
		testenv.Tool(t, tool)
	}
	web := testenv.ServeTCP(t, probeHost, answerHTTP)
	git := testenv.ServeTCP(t, probeHost, answerSSH)
	db := testenv.ServeTCP(t, probeHost, answerPostgres)
	p := newProject(t, "Get.java", javaGet).withHostsFile("127.0.0.2 repo.test git.test db.corp.test\n")
	script := fmt.Sprintf(`unset PGSSLMODE
		java Get.java http://repo.test:%[1]d/ | sed s/^/java:/
		node -e 'fetch("http://REPO.test:%[1]d/").then(r => r.text()).then(t => console.log("node:" + t))'
		ssh -n -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p %[2]d git@git.test x
		psql 'host=db.corp.test port=%[3]d user=u sslmode=disable gssencmode=disable' -c x | sed s/^/name:/
		psql 'host=127.0.0.2 port=%[3]d user=u sslmode=disable gssencmode=disable' -c x | sed s/^/address:/`, web, git, db)
	var entries []string
	for name, port := range map[string]int{"repo.test": web, "git.test": git, "*.corp.test": db} {
		entries = append(entries, fmt.Sprint(name, ":", port), fmt.Sprint("127.0.0.2:", port))
	}
	c := p.start(append(append([]string{"launch", "--json"}, allowing(entries...)...), "--", "sh", "-c", script)...).exits(0)
	for _, answer := range []string{"java:from-web", "node:from-web", "from-ssh", "name:from-postgres", "address:from-postgres"} {
		c.await(answer)
	}
	r := c.result()
	want(t, "findings", codes(r), "")
	want(t, "the probe", r.Probe.Network, "ENETUNREACH")
	journal, err := os.ReadFile(r.Record + "/journal.jsonl")
	check(t, err)
	logged := fmt.Sprintf(`"host":"db.corp.test","port":%d,"allowed":true,"reason":"listed","address":"127.0.0.2"`, db)
	want(t, "the decision is logged", strings.Contains(string(journal), logged), true)
}

// Each launch adds the entry that the one before it named.
func TestARawClientIsToldEachEntryThatItLacks(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "curl")
	port := testenv.ServeTCP(t, probeHost, answerHTTP)
	p := newProject(t).withHostsFile("127.0.0.2 repo.test\n")
	launch := func(entries ...string) *call {
		url := fmt.Sprint("http://repo.test:", port)
		return p.start(append(append([]string{"launch", "--json"}, allowing(entries...)...), "--", "sh", "-c", `curl -fsS --noproxy '*' $0 || exit 9`, url)...)
	}
	p.start("launch", "--", "getent", "hosts", "repo.test").exits(2).await("denied: connect to repo.test;").await("add :PORT to the name")
	var entries []string
	for _, entry := range []string{"repo.test", fmt.Sprint("repo.test:", port), fmt.Sprint("127.0.0.2:", port)} {
		launch(entries...).exits(9).await("--allow-host " + entry + ",")
		entries = append(entries, entry)
	}
	launch(entries...).exits(0).await("from-web")
}

// The operator's proxy stands in for the host here, so that the host can be on port 80.
func TestEveryBackEndServesAllowedNames(t *testing.T) {
	test := func(t *testing.T, become func(*project), flag string) {
		testenv.Tool(t, "curl")
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = conn.Read(make([]byte, 4096))
			fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\n%s %s\n", r.Method, r.Host)
		}))
		defer upstream.Close()
		p := newProject(t)
		p.env = append(p.env, "HTTPS_PROXY="+upstream.URL)
		become(p)
		const script = `for host in a.corp.test b.corp.test '[fd00::5]' a.corp.test:22 other.test; do curl -fs --noproxy '*' "http://$host"; done; true`
		p.start("launch", "--json", flag, "--allow-host", "*.corp.test", "--allow-host", "[fd00::5]", "--", "sh", "-c", script).exits(0).
			await("CONNECT a.corp.test:80\nCONNECT b.corp.test:80\nCONNECT [fd00::5]:80\n").await("--allow-host a.corp.test:22,").await("--allow-host other.test,")
	}
	same, other := func(*project) {}, (*project).becomeRoot
	if os.Geteuid() == 0 {
		other = (*project).becomeUser
	}
	t.Run("another user", func(t *testing.T) { test(t, other, "--backend=linux") })
	t.Run("linux", func(t *testing.T) { test(t, same, "--backend=linux") })
	eachRuntime(t, func(t *testing.T, runtime string) { test(t, same, "--runtime="+runtime) })
}
