package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// table renders results as Markdown, with ratios to the last of them.
func table(results []result) string {
	var b strings.Builder
	base := results[len(results)-1]
	fmt.Fprintf(&b, "| Program | Min, ms | Median, ms | Middle half, ms | Max, ms | Min ÷ %[1]s | Median ÷ %[1]s |\n", base.name)
	b.WriteString("|---|---|---|---|---|---|---|\n")
	for _, r := range results {
		fmt.Fprintf(&b, "| %s | %.1f | %.1f | %.1f–%.1f | %.1f | %.2f | %.2f |\n", r.name,
			r.quantile(0), r.quantile(0.5), r.quantile(0.25), r.quantile(0.75), r.quantile(1),
			r.quantile(0)/base.quantile(0), r.quantile(0.5)/base.quantile(0.5))
	}
	return b.String()
}

// proxyTable renders the results of agentflow, srt and the direct route, in that order.
func proxyTable(connections, downloads []result, size int64) string {
	rate := func(i int, q float64) float64 { return float64(size) / (1 << 20) * 1000 / downloads[i].quantile(1-q) }
	added := func(i int) float64 { return connections[i].quantile(0.5) - connections[2].quantile(0.5) }
	var b strings.Builder
	b.WriteString("| Route | Median, MiB/s | Middle half, MiB/s | Connection, median ms | Middle half, ms | Added, ms |\n|---|---|---|---|---|---|\n")
	for i, c := range connections {
		fmt.Fprintf(&b, "| %s | %.0f | %.0f–%.0f | %.2f | %.2f–%.2f | %.2f |\n", c.name,
			rate(i, 0.5), rate(i, 0.25), rate(i, 0.75), c.quantile(0.5), c.quantile(0.25), c.quantile(0.75), added(i))
	}
	fmt.Fprintf(&b, "\nagentflow has %.1f times srt's throughput (target: 4 or more), and %.2f of its added delay (target: under 0.25).\n",
		rate(0, 0.5)/rate(1, 0.5), added(0)/added(1))
	return b.String()
}

// quantile returns the q-quantile of the times, in milliseconds.
func (r result) quantile(q float64) float64 { return quantile(r.times, q) / float64(time.Millisecond) }

// quantile interpolates between neighbouring values.
func quantile[T float64 | time.Duration](values []T, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	below := int(at)
	low, high := float64(sorted[below]), float64(sorted[min(below+1, len(sorted)-1)])
	return low + (high-low)*(at-float64(below))
}
