package usage

import (
	"encoding/csv"
	"io"
	"math"
	"strconv"
	"strings"

	"agentflow/internal/base/ui"
)

type column struct {
	name string
	Figure
}

func (r Row) figures() []column {
	return []column{
		{"accepted_changes", r.AcceptedChanges}, {"findings", r.Findings}, {"accepted_findings", r.AcceptedFindings}, {"seconds", r.Seconds},
		{"input_tokens", r.InputTokens}, {"cached_tokens", r.CachedTokens}, {"output_tokens", r.OutputTokens}, {"cost_usd", r.CostUSD},
	}
}

// WriteCSV writes the report as CSV. Each figure has two columns: its total, and the number of runs in
// that total. An unknown total is an empty cell.
func (r Report) WriteCSV(w io.Writer) error {
	records := [][]string{{"class", "provider", "model", "runs", "retries", "evidence"}}
	for _, f := range (Row{}).figures() {
		records[0] = append(records[0], f.name, f.name+"_known")
	}
	for _, c := range r.Classes {
		for _, row := range c.Rows {
			cells := []string{
				escapeFormulas(c.Class), escapeFormulas(row.Provider), escapeFormulas(row.Model),
				strconv.Itoa(row.Runs), strconv.Itoa(row.Retries), strconv.Itoa(row.Evidence),
			}
			for _, f := range row.figures() {
				total := ""
				if f.Total != nil {
					total = strconv.FormatFloat(math.Round(*f.Total*1e6)/1e6, 'f', -1, 64)
				}
				cells = append(cells, total, strconv.Itoa(f.Known))
			}
			records = append(records, cells)
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// escapeFormulas puts an apostrophe wherever a spreadsheet could begin a formula: at the start of
// text, and after each semicolon, because some locales split cells there.
func escapeFormulas(text string) string {
	parts := strings.Split(ui.Line(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, "\" \u00a0\u3000"), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
