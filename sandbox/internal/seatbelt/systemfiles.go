package seatbelt

const (
	// loaderFolders hold the system's libraries and their shared cache.
	loaderFolders = "/usr/lib /System/Library /System/Cryptexes/OS /System/Volumes/Preboot/Cryptexes/OS"
	loaderParents = "/usr /System /System/Cryptexes /System/Volumes /System/Volumes/Preboot /System/Volumes/Preboot/Cryptexes"

	hereDocumentFolder = "/private/var/tmp"
	hereDocuments      = "^" + hereDocumentFolder + "/sh-thd-[0-9]+$"
)

// loader allows the system's libraries, which on macOS even a Go program loads, so that a program
// starts under a view with no system folders. These rules come before the view's, so that a path
// which the view hides stays hidden.
func (w *writer) loader() {
	w.comment("The loader's folders.")
	w.allowEach("file-read* file-map-executable", named("subpath", loaderFolders)...)
}

// hereDocuments allows the temporary files of /bin/sh and /bin/bash, which are bash 3.2 and ignore
// TMPDIR. Bash takes /var/tmp if stat and access(W_OK) succeed on it. It then creates, writes,
// reopens and removes a file there. See redir.c and lib/sh/tmpfile.c in
// apple-oss-distributions/bash.
func (w *writer) hereDocuments() {
	w.comment("Bash's here-documents. The folder cannot be listed, and no other name can be made in it.")
	w.allowEach("file-read-metadata file-write-data", named("literal", hereDocumentFolder)...)
	w.allowEach("file-read* file-write-create file-write-data file-write-unlink",
		wrap("require-all", fixed(`(regex #"`+hereDocuments+`")`), fixed("(vnode-type REGULAR-FILE)")))
}

// devices denies /dev, except for a fixed set of devices. These rules come after the view's, so
// that a readable root does not expose the user's terminals. /dev/tty is never the user's terminal:
// the supervisor starts a new session, so a process can control only a terminal that was opened
// inside.
func (w *writer) devices() {
	const terminal = `(regex #"^/dev/ttys[0-9]+$")`
	w.comment("Devices: only these, and the terminals that the sandbox itself opens.")
	w.deny(allOps, fixed(`(subpath "/dev")`))
	w.allowEach(statOp, named("literal", "/dev /dev/stdin /dev/stdout /dev/stderr")...)
	w.allowEach("file-read*", named("literal", "/dev/random /dev/urandom")...)
	w.allowEach("file-read* file-write-data file-ioctl", named("literal", "/dev/null /dev/zero /dev/tty /dev/dtracehelper")...)
	w.allowEach("file-read* file-write-data", fixed(`(subpath "/dev/fd")`))
	w.allowAll("pseudo-tty")
	w.allowEach("file-read* file-write* file-ioctl", fixed(`(literal "/dev/ptmx")`))
	w.allowEach("file-read* file-write*", wrap("require-all", fixed(terminal), fixed(`(extension "com.apple.sandbox.pty")`)))
	w.comment("An ioctl needs an open terminal, and opening one needs the extension.")
	w.allowEach("file-ioctl", fixed(terminal))
}
