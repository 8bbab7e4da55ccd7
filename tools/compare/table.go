//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"agentflow/internal/setup/selftest"
	"agentflow/internal/setup/selftest/act"
)

func printTable(w io.Writer, cases []selftest.Case, columns []column) {
	row := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	head := []string{"Can a command…"}
	for _, c := range columns {
		head = append(head, strings.TrimSpace(c.name+" "+c.version))
	}
	// Seatbelt goes between the back ends and the peers.
	mac := 1 + slices.IndexFunc(columns, func(c column) bool { return c.peer })
	head = slices.Insert(head, mac, "seatbelt, not run")
	row(head...)
	fmt.Fprintln(w, strings.Repeat("|---", len(head))+"|")
	area := ""
	for _, c := range cases {
		if c.Area != area {
			area = c.Area
			row(append([]string{"**" + area + "**"}, make([]string, len(head)-1)...)...)
		}
		cells := []string{c.Name}
		for _, column := range columns {
			cells = append(cells, outcome(column.results[c.Name]))
		}
		row(slices.Insert(cells, mac, onSeatbelt(c))...)
	}
}

// outcome returns the table cell that says whether the action happened. Any refusal counts, even
// with another errno than agentflow's.
func outcome(r selftest.Result) string {
	switch answer := r.Confined; {
	case r.Expected == "":
		return "–"
	case r.Status == selftest.NotTried:
		return "not tried"
	case answer == act.OK:
		return "yes"
	case answer == "discarded":
		return "not kept"
	case slices.Contains([]string{"no answer", "timed out", "not shown", "an unknown error", "done, and not undone"}, answer):
		return answer
	}
	return "no"
}

// onSeatbelt returns the table cell for macOS. The cell starts with "model:" if the Seatbelt
// model's test checks the case, and with "meant:" if the answer is only what the design intends.
func onSeatbelt(c selftest.Case) string {
	answer := "no"
	switch {
	case c.Mac == "":
		return "–"
	case c.Mac == "discarded":
		return "meant: not kept"
	case c.Works():
		answer = "yes"
	}
	if c.InProfile() {
		return "model: " + answer
	}
	return "meant: " + answer
}
