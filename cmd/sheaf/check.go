package main

import (
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sheaf/sheaf/conformance"
)

// An exitStatus ends a command that has already reported its own failure.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// newCheckCommand leaves flags and help to package conformance, as a vendor's own program would.
func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "check",
		Short:              "Run the conformance suite",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeCheckFlag,
		RunE: func(cmd *cobra.Command, args []string) error {
			if status := conformance.Check(cmd.CommandPath(), args, cmd.OutOrStdout(), cmd.ErrOrStderr()); status != exitOK {
				return exitStatus(status)
			}
			return nil
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _, _ = io.WriteString(cmd.OutOrStdout(), checkHelp(cmd)) })
	return cmd
}

func checkHelp(cmd *cobra.Command) string {
	var text strings.Builder
	conformance.Check(cmd.CommandPath(), []string{"--help"}, &text, &text)
	return text.String()
}

// completeCheckFlag offers the flags that the help lists.
func completeCheckFlag(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var flags []string
	for _, line := range regexp.MustCompile(`(?m)^ +(--\S+)`).FindAllStringSubmatch(checkHelp(cmd), -1) {
		if prefix != "" && strings.HasPrefix(line[1], prefix) {
			flags = append(flags, line[1])
		}
	}
	return flags, cobra.ShellCompDirectiveDefault
}
