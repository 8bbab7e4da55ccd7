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

// quantile is in milliseconds, and interpolates between neighbouring times.
func (r result) quantile(q float64) float64 {
	times := slices.Sorted(slices.Values(r.times))
	at := q * float64(len(times)-1)
	below := int(at)
	low, high := float64(times[below]), float64(times[min(below+1, len(times)-1)])
	return (low + (high-low)*(at-float64(below))) / float64(time.Millisecond)
}
