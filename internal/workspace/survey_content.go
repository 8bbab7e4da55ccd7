package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/workspace/hiding"
)

// A checkout says which paths of a survey Git tracks. The zero checkout tracks nothing.
type checkout struct {
	tracked *git.Tracked
	// A path of the survey becomes a path of the index by losing the prefix cut and gaining the prefix add.
	cut, add string
	// all is set inside a submodule that a worktree holds as plain files.
	all bool
}

// checkoutAbove returns the checkout that root lies in, if root is not its top.
func checkoutAbove(root string) checkout {
	if fsutil.Exists(filepath.Join(root, ".git")) {
		return checkout{}
	}
	repo, _ := git.Discover(root) // Without a usable repository, every file counts as untracked.
	if repo == nil {
		return checkout{}
	}
	prefix, _ := fsutil.Rel(repo.Top, root)
	return checkout{tracked: git.ReadTracked(repo.Top), add: prefix + "/"}
}

// folder returns the index's spelling of the survey's folder rel.
func (c checkout) folder(rel string) string { return c.add + join(rel, "")[len(c.cut):] }

// tracks reports whether Git tracks the entry d of r's folder, or anything in it.
func (r *folderScan) tracks(d dirent) bool { return r.checkout.all || r.tracked.Has(d.name) }

// isPackageStore reports whether name is one that package managers give to the folder in which they install.
func isPackageStore(name string) bool {
	return name == "node_modules" || name == "bower_components" || name == "site-packages"
}

// marksInstallation reports whether an entry shows that a package manager filled its folder.
func marksInstallation(name string) bool {
	switch name {
	case ".bin", ".package-lock.json", ".pnpm", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml",
		"modules.txt", "autoload.php", "specifications", ".cargo-checksum.json", "Manifest.lock", "pyvenv.cfg", "conda-meta":
		return true
	}
	return strings.HasSuffix(name, ".dist-info")
}

// learn fills in what the entries of a folder say about the origin of the files in it and below it.
func (s *surveyor) learn(r *folderScan, listing []dirent) {
	r.checkout.all = r.checkout.all || r.checkout.tracked.IsSubmodule(r.checkout.folder(r.rel))
	for _, d := range listing {
		switch {
		case d.name == ".git":
			r.checkout = checkout{tracked: git.ReadTracked(s.abs(r.rel)), cut: join(r.rel, "")}
		case d.name == "package.json", d.name == "bower.json":
			r.holdsPackage = true
		case r.inDependencies && marksInstallation(d.name):
			r.holdsInstalled = true
		}
	}
	r.tracked = r.checkout.tracked.In(r.checkout.folder(r.rel))
}

// below returns the folder that the entry d of r's folder is.
func (r *folderScan) below(d dirent) folder {
	f := folder{
		rel: d.rel, inDependencies: r.inDependencies || isDependencyFolder(d.name), checkout: r.checkout,
		besidePackage: r.holdsPackage, installed: r.installed || r.holdsInstalled, sealed: r.sealed,
	}
	if r.inDependencies && !f.sealed && isPackageStore(path.Base(r.rel)) && !r.tracks(d) {
		f.installed, f.sealed = true, r.holdsInstalled || r.besidePackage
	}
	return f
}

// judge returns the verdict on one entry of a folder. fd is the open folder, or unix.AT_FDCWD.
func (s *surveyor) judge(r *folderScan, fd int, d dirent) hiding.Verdict {
	origin := hiding.Untracked
	if r.installed {
		origin = hiding.Installed
	} else if r.tracks(d) {
		origin = hiding.Tracked
	}
	rel, isLink := s.rules.Prefix+d.rel, d.kind == fs.ModeSymlink
	test, excepted := s.rules.Judge.Test(rel, d.kind.IsDir(), origin)
	if isLink && test != hiding.Hide && s.rules.Judge.Hides(rel, true) && isFolder(s.abs(d.rel)) {
		return hiding.Hidden // A pattern for folders, such as .aws/, also matches a link to a folder.
	}
	var verdict hiding.Verdict
	switch name := d.name; {
	case test == hiding.Show, test == hiding.Hide, s.imaginary:
		verdict = test.Verdict(nil)
	case isLink && test != hiding.HideIfCredential:
		verdict = JudgeFile(s.abs(d.rel), test)
	case d.kind.IsRegular():
		if fd == unix.AT_FDCWD {
			name = s.abs(d.rel)
		}
		verdict = s.judgeRegular(r, fd, name, test)
	}
	if excepted && verdict == hiding.Shown {
		r.excepted = append(r.excepted, d.rel)
	}
	return verdict
}

// smallestKey is the size below which a file is not searched for a credential.
const smallestKey = 24

// judgeRegular reads a regular file, unless an earlier survey found it clean and it has not changed.
func (s *surveyor) judgeRegular(r *folderScan, fd int, name string, test hiding.Test) hiding.Verdict {
	if test != hiding.HideIfCredential {
		verdict, _ := judgeAt(fd, name, test)
		return verdict
	}
	stamp, err := fsutil.StampAt(fd, name)
	if err == nil && stamp.Size < smallestKey {
		return hiding.Shown
	}
	if err != nil || !s.clean.has(stamp) {
		verdict, read := judgeAt(fd, name, test)
		if verdict != hiding.Shown || err != nil || read == 0 || !s.clean.settled(stamp) {
			return verdict
		}
		r.cost += read + costOfOpening
	}
	r.clean = append(r.clean, hashStamp(stamp))
	return hiding.Shown
}

// JudgeFile applies a test to the file at the absolute path p, following links.
func JudgeFile(p string, test hiding.Test) hiding.Verdict {
	if info, err := os.Stat(p); test == hiding.Show || test == hiding.Hide || err != nil || !info.Mode().IsRegular() {
		return test.Verdict(nil)
	}
	verdict, _ := judgeAt(unix.AT_FDCWD, p, test)
	return verdict
}

var contentBuffers = sync.Pool{New: func() any { return new([hiding.MaxContent + 1]byte) }}

// judgeAt reads a file in an open folder, and returns the verdict and the number of bytes read.
func judgeAt(folder int, name string, test hiding.Test) (verdict hiding.Verdict, read int) {
	const firstRead = 16 << 10
	buffer := contentBuffers.Get().(*[hiding.MaxContent + 1]byte)
	defer contentBuffers.Put(buffer)
	fd, err := -1, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Openat(folder, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		defer unix.Close(fd)
		read, err = io.ReadFull(descriptor(fd), buffer[:firstRead])
		if err == nil && !hiding.IsBinary(buffer[:read]) {
			read, err = io.ReadFull(descriptor(fd), buffer[firstRead:])
			read += firstRead
		}
	}
	var stat unix.Stat_t
	switch {
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, fs.ErrNotExist):
		return test.Verdict(buffer[:read]), read
	// A worker cannot read another user's private file either. It could change the mode of ours.
	case errors.Is(err, unix.EACCES) && unix.Fstatat(folder, name, &stat, 0) == nil && int(stat.Uid) != os.Geteuid():
		return test.Verdict(nil), 0
	}
	return hiding.Hidden, 0
}

// A descriptor reads an open file without the system calls that an os.File adds.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := syscall.Read(int(d), p)
	switch {
	case errors.Is(err, syscall.EINTR):
		return 0, nil
	case n == 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}

func isFolder(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}
