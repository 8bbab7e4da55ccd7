package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// checkRepeatedFlags refuses a flag that takes one value and was given two different ones. The
// parser would keep the last, and drop the other in silence. args is the whole command line.
func checkRepeatedFlags(cmd *cobra.Command, args []string) error {
	again := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	again.Usage = func() {}
	again.AddFlagSet(cmd.Flags())
	values := map[string]string{}
	var repeated error
	// The command line has been parsed once, so any other error is of no interest.
	_ = again.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, addsUp := flag.Value.(pflag.SliceValue)
		if first, seen := values[flag.Name]; seen && first != value && !addsUp {
			repeated = fmt.Errorf("--%s takes one value, and was given twice", flag.Name)
		}
		values[flag.Name] = value
		return repeated
	})
	return repeated
}
