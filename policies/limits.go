package policies

import (
	"strconv"
	"strings"

	"agentflow/internal/base/strictyaml"
)

const (
	// A value below these minimums probably lacks its unit.
	minMemory   = 16 << 20
	minFileSize = 1000
	// The kernel shares out processor time in steps of a hundredth.
	minCPUs, maxCPUs = 0.01, 4096
)

func decodeLimits(v strictyaml.Value) (limits Limits) {
	for _, f := range v.Fields("processes", "log_bytes", "memory", "cpus", "file_size") {
		switch f.Key {
		case "processes":
			limits.Processes = f.Count()
		case "log_bytes":
			limits.LogBytes = f.Size(1)
		case "memory":
			limits.Memory = decodeAmount(f, minMemory, "16MiB or more, such as 512MiB or 4GB")
		case "cpus":
			limits.CPUs = decodeCPUs(f)
		case "file_size":
			limits.FileSize = decodeAmount(f, minFileSize, "1KB or more, such as 100MB or 2GiB")
		}
	}
	return limits
}

const noLimit = "; for no limit, leave it out"

func decodeAmount(v strictyaml.Value, minimum int64, example string) int64 {
	text, ok := v.Text()
	n, isSize := strictyaml.ParseSize(text)
	if ok && (!isSize || n < minimum) {
		v.Invalid("limits."+v.Key+" is "+strictyaml.Quote(text)+", not a size that can be used",
			"write a whole number and a unit that come to "+example+noLimit)
	}
	return n
}

func decodeCPUs(v strictyaml.Value) float64 {
	text, ok := v.Text()
	whole, fraction, _ := strings.Cut(text, ".")
	// Refuse ambiguous forms. Some YAML parsers read 010 as eight, and some people read 1.000 as a
	// thousand.
	plain := strings.Trim(whole+fraction, "0123456789") == "" && len(fraction) <= 2 && (whole == "0" || !strings.HasPrefix(whole, "0"))
	n, err := strconv.ParseFloat(text, 64)
	if ok && (!plain || err != nil || n < minCPUs || n > maxCPUs) {
		v.Invalid("limits.cpus is "+strictyaml.Quote(text)+", not a number of processors from 0.01 to 4096",
			"write a number with at most two decimals, such as 2 or 0.5"+noLimit)
	}
	return n
}
