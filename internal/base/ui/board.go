package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Board shows one line for each running job at the bottom of a terminal. It is safe for
// concurrent use.
type Board struct {
	to   io.Writer
	size func() (width, height int)

	mu    sync.Mutex
	rows  []row
	drawn int
	timer *time.Timer
}

type row struct {
	name, text string
	since      time.Time
}

// NewBoard returns a Board that draws on the terminal to. size returns the terminal's current size.
func NewBoard(to io.Writer, size func() (width, height int)) *Board {
	return &Board{to: to, size: size}
}

// Set adds the job's line, or changes its text.
func (b *Board) Set(name, text string) {
	b.Above(func() {
		if at := slices.IndexFunc(b.rows, func(r row) bool { return r.name == name }); at >= 0 {
			b.rows[at].text = text
		} else {
			b.rows = append(b.rows, row{name, text, time.Now()})
		}
	})
}

// Remove takes the job's line away.
func (b *Board) Remove(name string) {
	b.Above(func() { b.rows = slices.DeleteFunc(b.rows, func(r row) bool { return r.name == name }) })
}

// Above erases the board, calls write and redraws the board. write must print whole lines.
func (b *Board) Above(write func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn > 0 {
		fmt.Fprintf(b.to, "\r\x1b[%dA\x1b[J", b.drawn)
		b.timer.Stop()
	}
	write()
	width, height := b.size()
	var lines strings.Builder
	b.drawn = min(len(b.rows), max(height-1, 1))
	for _, r := range b.rows[:b.drawn] {
		line := []rune(Line(fmt.Sprintf("%s %5s  %s", r.name, time.Since(r.since).Truncate(time.Second), r.text)))
		// Wrapping is off for the line, as some characters take two cells.
		fmt.Fprintf(&lines, "\x1b[?7l%s\x1b[?7h\n", string(line[:min(len(line), max(width-1, 1))]))
	}
	if b.drawn > 0 {
		fmt.Fprint(b.to, lines.String())
		b.timer = time.AfterFunc(time.Second, func() { b.Above(func() {}) })
	}
}
