package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// signTimeout is how long a person has to enter a passphrase or touch a key.
const signTimeout = 2 * time.Minute

// signerVariables lead a signing program to the user's keys, agent and screen. None names a program.
var signerVariables = []string{
	"SSH_AUTH_SOCK", "GNUPGHOME", "GPG_TTY", "TERM", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS",
	"XDG_RUNTIME_DIR", "USER", "LOGNAME",
}

// A Signer makes commits with the signature that the user's own git would give them.
type Signer struct{ git Runner }

// Signer returns the signer of the checkout that g runs in, or nil if the user does not sign commits.
// It refuses a signing program in any checkout's files, or in one of the folders writable.
func (g Runner) Signer(ctx context.Context, repo *Repo, writable ...string) (*Signer, error) {
	if _, set := g.config["commit.gpgsign"]; !set {
		return nil, nil
	}
	if on, err := g.isOn(ctx, "commit.gpgSign"); !on {
		return nil, err
	}
	writable = append(slices.Clip(writable), repo.Top, repo.Home())
	format := cmp.Or(g.config["gpg.format"], "openpgp")
	key := "gpg." + format + ".program"
	if format == "openpgp" && g.config[key] == "" {
		key = "gpg.program"
	}
	name := cmp.Or(g.config[key], map[string]string{"openpgp": "gpg", "ssh": "ssh-keygen", "x509": "gpgsm"}[format])
	if name == "" {
		return nil, unusableSigner(fmt.Sprintf("gpg.format is %q", format), "set gpg.format to openpgp, ssh or x509")
	}
	program, err := hosttool.Find(name, repo.Top)
	if strings.Contains(name, "/") {
		program, err = hosttool.At(fsutil.Absolute(repo.Top, name), repo.Top)
	}
	if err != nil {
		return nil, unusableSigner("its signing program cannot be used: "+err.Error(), "install it outside the project, and give its path in "+key)
	}
	// GnuPG's folder holds settings that name further programs.
	obeyed := []string{program, os.Getenv("GNUPGHOME")}
	s := &Signer{g}
	if format == "ssh" {
		if obeyed, err = s.findSSHKey(repo.Top, program); err != nil {
			return nil, err
		}
	}
	for _, file := range obeyed {
		if file != "" && leadsInto(writable, fsutil.Absolute(repo.Top, file)) {
			return nil, unusableSigner("signing uses "+file+", which a worker could change", "keep that outside the project")
		}
	}
	for _, variable := range signerVariables {
		if value := os.Getenv(variable); value != "" {
			s.git = s.git.With(variable + "=" + value)
		}
	}
	// The program starts in the working tree, so that is a folder which no worker can write.
	s.git = s.git.overriding("gpg."+format+".program", program).In(repo.CommonDir)
	return s, nil
}

// findSSHKey makes the user's key usable from any folder. It returns the files that signing runs.
func (s *Signer) findSSHKey(top, program string) (programs []string, err error) {
	key, command := s.git.config["user.signingkey"], s.git.config["gpg.ssh.defaultkeycommand"]
	switch {
	case key == "" && command == "":
		return nil, unusableSigner("user.signingKey is not set", "name your key with: git config user.signingKey PATH")
	case key == "":
		return append(filesNamed(top, command), program), nil
	case !strings.HasPrefix(key, "key::") && !strings.HasPrefix(key, "ssh-"):
		s.git = s.git.overriding("user.signingKey", fsutil.Absolute(top, key))
	}
	return []string{program}, nil
}

// leadsInto reports whether file, or a link on the way to it, is in one of the folders.
func leadsInto(folders []string, file string) bool {
	resolved, links, err := fsutil.Resolve(file)
	return err != nil || slices.ContainsFunc(append(links, resolved), func(p string) bool { return fsutil.WithinAny(folders, p) })
}

func unusableSigner(problem, next string) error {
	return finding.Finding{
		Code: finding.SignerUnusable, Problem: "Git is set to sign your commits, but " + problem,
		Next: next + "; or stop signing in this repository with: git config commit.gpgSign false",
	}
}

// Commit is [Runner.Commit] with a signature. Its error is the signing program's reason, as plain text.
func (s *Signer) Commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signTimeout, fmt.Errorf("the signing program gave no answer within %v", signTimeout))
	defer cancel()
	id, err := s.git.Output(ctx, []byte(message), commitArgs("--gpg-sign", tree, parents)...)
	if err != nil {
		return "", fmt.Errorf("%s", reason(err))
	}
	return strings.TrimSpace(id), nil
}

// Commit stores an unsigned commit of tree, and returns its id. It moves no ref.
func (g Runner) Commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	id, err := g.Output(ctx, []byte(message), commitArgs("--no-gpg-sign", tree, parents)...)
	return strings.TrimSpace(id), err
}

func commitArgs(signing, tree string, parents []string) []string {
	args := []string{"commit-tree", signing, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return args
}

// Home returns the folder that moves with the repository: its main checkout, or else its Git folder.
func (r *Repo) Home() string {
	if filepath.Base(r.CommonDir) == ".git" {
		return filepath.Dir(r.CommonDir)
	}
	return r.CommonDir
}
