package manual

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// escapeHelp keeps help as text: cobra reads it as Markdown on the way to a man
// page, where <name> would vanish, and two stars would become italics.
func escapeHelp(root *cobra.Command) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "#", `\#`).Replace
	escaped := map[*pflag.Flag]bool{}
	for _, cmd := range Commands(root) {
		var long strings.Builder
		indented := false
		for line := range strings.Lines(description(cmd)) {
			was := indented
			indented = strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
			if indented != was {
				long.WriteString("\n")
			}
			if indented {
				long.WriteString("    " + line) // A block of code.
			} else {
				long.WriteString(escape(line))
			}
		}
		cmd.Long = long.String()
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !escaped[f] {
				escaped[f], f.Usage = true, escape(f.Usage)
			}
		})
	}
}
