package manual

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// escapeHelp escapes Markdown in the help of every command and flag. cobra reads help as Markdown
// when it makes a man page, so <name> would vanish, and text between stars would become italic.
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
