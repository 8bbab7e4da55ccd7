package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A goal is one comparison of times that were taken in the same rounds.
type goal struct {
	work       string
	ours, peer result
	// maxRatio is the highest ratio that meets the goal. Zero means that the row has no target.
	maxRatio float64
}

// goalTable renders goals as a Markdown table. A goal is judged by the ratio of the medians. The
// spread is calculated from the ratio in each round.
func goalTable(goals ...goal) string {
	var b strings.Builder
	b.WriteString("| Work | agentflow, ms | Peer | Peer, ms | Ratio | Middle half | Of the minima | Must reach | Met |\n|---|---|---|---|---|---|---|---|---|\n")
	for _, g := range goals {
		ratios := make([]float64, len(g.ours.times))
		for i, took := range g.ours.times {
			ratios[i] = float64(took) / float64(g.peer.times[i])
		}
		ours, theirs := g.ours.quantile(0.5), g.peer.quantile(0.5)
		bound, met := "", ""
		if g.maxRatio > 0 {
			bound, met = fmt.Sprintf("≤ %.3g", g.maxRatio), yesOrNo(ours/theirs <= g.maxRatio)
		}
		fmt.Fprintf(&b, "| %s | %.1f | %s | %.1f | %.3g | %.3g–%.3g | %.3g | %s | %s |\n", g.work, ours, g.peer.name, theirs, ours/theirs,
			quantile(ratios, 0.25), quantile(ratios, 0.75), g.ours.quantile(0)/g.peer.quantile(0), bound, met)
	}
	return b.String()
}

func yesOrNo(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

// minusMedian returns r with the median time of base subtracted from each of its times.
func (r result) minusMedian(base result) result {
	r.times = slices.Clone(r.times)
	for i := range r.times {
		r.times[i] -= time.Duration(quantile(base.times, 0.5))
	}
	return r
}
