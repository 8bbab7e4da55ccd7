package main

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"

	"agentflow/internal/base/ui"
)

// A meter shows progress by redrawing one line of the terminal. If stderr is not a terminal, it
// shows nothing.
type meter struct {
	mu    sync.Mutex
	tty   *os.File
	drawn bool
}

func (a *app) meter() *meter { return &meter{tty: a.terminal()} }

// terminal returns stderr if stderr is a terminal, and otherwise nil.
func (a *app) terminal() *os.File {
	if f, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

func (m *meter) show(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tty == nil {
		return
	}
	line := []rune(ui.Line(text))
	if width, _, err := term.GetSize(int(m.tty.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	m.drawn = true
	fmt.Fprintf(m.tty, "\r\x1b[K%s", string(line))
}

func (m *meter) clear() {
	if m.drawn {
		m.show("")
	}
}
