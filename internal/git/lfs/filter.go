package lfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/platform"
	"agentflow/internal/base/ui"
)

// role is the first argument with which git starts this program as its filter.
const role = "agentflow-lfs-filter"

// The filter is the running program itself, whichever program imports this package.
func init() {
	if len(os.Args) < 4 || os.Args[1] != role {
		return
	}
	if err := (filter{store: os.Args[3:], storing: os.Args[2] == "true"}).serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "Git LFS:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns the value of filter.lfs.process that serves s. Unless storing is set, the filter
// works out a file's pointer and stores nothing. So `git status` cannot copy a secret into the store.
func (s Store) Command(storing bool) string {
	// On Linux this path stays the running program, even if its file is replaced.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	if pid, _ := os.Readlink("/proc/self"); platform.OS != "linux" || pid != strconv.Itoa(os.Getpid()) {
		self, _ = os.Executable() // Without it the filter cannot start, and git says so.
	}
	words := slices.Concat([]string{self, role, strconv.FormatBool(storing)}, s)
	for i, word := range words {
		words[i] = ui.Word(word)
	}
	return strings.Join(words, " ")
}

// A filter speaks the protocol of a long-running filter process, from gitattributes(5).
type filter struct {
	store   Store
	storing bool
}

func (f filter) serve(from io.Reader, to io.Writer) error {
	in, out := bufio.NewReader(from), packetWriter{bufio.NewWriter(to)}
	for _, answer := range [][]string{{"git-filter-server", "version=2"}, {"capability=clean", "capability=smudge"}} {
		if _, err := readList(in); err != nil {
			return err
		}
		if err := out.list(answer...); err != nil {
			return err
		}
	}
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		request, err := readList(in)
		if err != nil {
			return err
		}
		convert := f.clean
		if slices.Contains(request, "command=smudge") {
			convert = f.smudge
		}
		// Git sends the whole file before it reads any answer.
		result, err := convert(&packetReader{in: in})
		if err != nil {
			return err
		}
		err = out.list("status=success")
		if err == nil {
			_, err = io.Copy(out, result)
		}
		// The first list ends the content, and the second leaves the status as it is.
		if err := errors.Join(err, result.Close(), out.list(), out.list()); err != nil {
			return err
		}
	}
}

// smudge turns a blob into a file's content. A pointer whose object is missing stays a pointer.
func (f filter) smudge(blob io.Reader) (io.ReadCloser, error) {
	text, err := io.ReadAll(blob)
	return f.store.Content(text), err
}

// clean turns a file's content into its blob. A pointer and an empty file stay as they are.
func (f filter) clean(content io.Reader) (io.ReadCloser, error) {
	start, err := io.ReadAll(io.LimitReader(content, MaxPointer+1))
	if _, isPointer := Parse(start); isPointer || len(start) == 0 || err != nil {
		return io.NopCloser(bytes.NewReader(start)), err
	}
	convert := measure
	if f.storing {
		convert = f.store.add
	}
	p, err := convert(io.MultiReader(bytes.NewReader(start), content))
	return io.NopCloser(strings.NewReader(p.String())), err
}
