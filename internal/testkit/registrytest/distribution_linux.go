package registrytest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"agentflow/internal/testkit/testenv"
)

// Distribution runs Debian's docker-registry until the test ends, and returns
// its HOST:PORT. It has no referrers API. With a password, it admits only User.
func Distribution(tb testing.TB, password string) string {
	tb.Helper()
	dir := tb.TempDir()
	config := "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: data}}\n"
	if password != "" {
		hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		if err != nil {
			tb.Fatal(err)
		}
		write(tb, filepath.Join(dir, "htpasswd"), User+":"+string(hashed)+"\n")
		config += "auth: {htpasswd: {realm: test, path: htpasswd}}\n"
	}
	write(tb, filepath.Join(dir, "config.yml"), config)
	cmd := exec.Command(testenv.Tool(tb, "docker-registry"), "serve", "config.yml")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + os.Getenv("HOME")}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var output []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); output = append(output, lines.Text()) {
		if _, rest, ok := strings.Cut(lines.Text(), "listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			host, _, _ := strings.Cut(rest, `"`)
			return host
		}
	}
	tb.Fatalf("docker-registry did not start:\n%s", strings.Join(output, "\n"))
	return ""
}
